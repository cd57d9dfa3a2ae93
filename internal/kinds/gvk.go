package kinds

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// GVK returns the kind that obj states, or else the one that typers or
// client-go's scheme know for its Go type.
func GVK(obj runtime.Object, typers ...runtime.ObjectTyper) (schema.GroupVersionKind, error) {
	gvk := obj.GetObjectKind().GroupVersionKind()
	if gvk.Kind != "" && gvk.Version != "" {
		return gvk, nil
	}
	if _, raw := obj.(runtime.Unstructured); raw {
		return gvk, fmt.Errorf("the object lacks apiVersion or kind")
	}
	for _, typer := range append(typers[:len(typers):len(typers)], scheme.Scheme) {
		if known, _, err := typer.ObjectKinds(obj); err == nil {
			return known[0], nil
		}
	}
	return gvk, fmt.Errorf("cannot tell the apiVersion and kind of %T: set them on the object, or pass its scheme", obj)
}
