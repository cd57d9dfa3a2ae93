package settle

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/kinds"
)

// ID names an object, whatever its version or Go type. IDs are comparable, so
// they can be the keys of a map.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IDOf returns obj's ID. A typed object of a custom kind needs its TypeMeta or
// its scheme: without both, the kind is the name of the Go type and has no group.
func IDOf(obj Object, schemes ...runtime.ObjectTyper) ID {
	gvk, err := kinds.GVK(obj, schemes...)
	if err != nil && gvk.Kind == "" {
		gvk.Kind = goKind(obj)
	}
	return ID{Group: gvk.Group, Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GroupKind returns the ID's kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// String returns "Deployment shop/web", or "Namespace shop".
func (id ID) String() string {
	name := id.Name
	if id.Namespace != "" {
		name = id.Namespace + "/" + name
	}
	if id.Kind == "" || name == "" {
		return id.Kind + name
	}
	return id.Kind + " " + name
}
