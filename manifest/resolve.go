package manifest

import (
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resolve returns each object once, in the namespace where it will live. It
// does not change objs, but the result shares content with them.
//
// An object of a namespaced kind that names no namespace gets namespace. One
// that names another is a mistake if enforce is set, as it is for an explicit
// -n. An object of any other kind loses its namespace.
//
// An object given twice counts once if the content is the same, and is a
// mistake otherwise. Objects with mistakes are left out of the result.
func Resolve(objs []Object, namespace string, enforce bool, namespaced func(schema.GroupKind) bool) ([]Object, Errors) {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	var errs Errors
	resolved := make([]Object, 0, len(objs))
	seen := make(map[identity]int, len(objs))
	for _, o := range objs {
		kind := o.GroupVersionKind().GroupKind()
		switch own := o.GetNamespace(); {
		case !namespaced(kind):
			o = o.inNamespace("")
		case own == "":
			o = o.inNamespace(namespace)
		case enforce && own != namespace:
			errs = append(errs, o.mistake("metadata.namespace", "its namespace %q contradicts -n %q", own, namespace))
			continue
		}
		id := identity{kind, o.GetNamespace(), o.GetName()}
		i, again := seen[id]
		switch {
		case !again || id.name == "":
			seen[id] = len(resolved)
			resolved = append(resolved, o)
		case reflect.DeepEqual(resolved[i].Object, o.Object):
		case resolved[i].Source == Source{}:
			errs = append(errs, o.mistake("", "defined twice with different content"))
		default:
			errs = append(errs, o.mistake("", "defined twice with different content, first at %s", resolved[i].Source))
		}
	}
	return resolved, errs
}

func (o Object) inNamespace(namespace string) Object {
	content := maps.Clone(o.Object)
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata)
	}
	o.Unstructured = &unstructured.Unstructured{Object: content}
	o.SetNamespace(namespace)
	return o
}
