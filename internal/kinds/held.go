package kinds

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/settle/settle/internal/managed"
	"github.com/settle/settle/internal/tree"
)

// WithoutHeld returns want less the addresses and ports that live holds now. A
// dry run would find them taken, though a replacement will not.
func WithoutHeld(gk schema.GroupKind, want, live tree.Map) tree.Map {
	if gk != Service {
		return want
	}
	for _, name := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		path := tree.Path{"spec", name}
		if tree.Get(live, "spec", "clusterIP") != "None" && tree.Equal(tree.Get(want, path...), tree.Get(live, path...)) {
			want = tree.With(want, path, nil)
		}
	}
	var ports []any
	for _, port := range tree.Maps(want, "spec", "ports") {
		if slices.ContainsFunc(tree.Maps(live, "spec", "ports"), func(held tree.Map) bool { return tree.Equal(held["nodePort"], port["nodePort"]) }) {
			port = tree.With(port, tree.Path{"nodePort"}, nil)
		}
		ports = append(ports, port)
	}
	if ports == nil {
		return want
	}
	return tree.With(want, tree.Path{"spec", "ports"}, ports)
}

// Ignored returns the refusal that the server should give to an apply, and does not. It
// keeps a Service headless when the only manager that asked for that stops doing so.
func Ignored(gk schema.GroupKind, want, live tree.Map, manager string) error {
	address := tree.Path{"spec", "clusterIP"}
	if gk != Service || tree.Get(live, address...) != "None" || tree.At[string](want, address...) != "" || tree.Get(want, "spec", "type") == "ExternalName" ||
		!managed.Has(managed.AppliedBy(live, manager), address) || len(managed.Owners(live, address)) > 1 {
		return nil
	}
	return apierrors.NewInvalid(gk, tree.At[string](want, "metadata", "name"), field.ErrorList{
		field.Forbidden(field.NewPath("spec", "clusterIP"), "may not change once set"),
	})
}
