package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/tree"
)

// WithoutHeld returns want less the addresses and ports that live holds now. A
// dry run would find them taken, though a replacement will not.
func WithoutHeld(gk schema.GroupKind, want, live tree.Map) tree.Map {
	if gk != Service {
		return want
	}
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		path := tree.Path{"spec", field}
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
