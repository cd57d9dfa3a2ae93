// Package claims gives a StatefulSet larger claims, which Kubernetes refuses to do.
package claims

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/settle/settle/internal/tree"
)

var (
	templates = tree.Dotted("spec.volumeClaimTemplates")
	// Request is where a claim, or a template of one, has its size.
	Request = tree.Dotted("spec.resources.requests.storage")
)

// Sizes maps the names of claim templates to the storage that they request.
type Sizes map[string]resource.Quantity

// SizesOf reads a StatefulSet. It leaves out a size that is no quantity, for the server to refuse.
func SizesOf(set tree.Map) Sizes {
	sizes := Sizes{}
	for _, template := range tree.Maps(set, templates...) {
		if size, err := tree.Quantity(tree.Get(template, Request...)); err == nil {
			sizes[tree.At[string](template, "metadata", "name")] = size
		}
	}
	return sizes
}

// Against names the templates that are larger in s than in old, and those that are smaller.
func (s Sizes) Against(old Sizes) (larger, smaller []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		size := s[name]
		if was, found := old[name]; found && size.Cmp(was) > 0 {
			larger = append(larger, name)
		} else if found && size.Cmp(was) < 0 {
			smaller = append(smaller, name)
		}
	}
	return larger, smaller
}

// In returns a StatefulSet with these sizes in its templates.
func (s Sizes) In(set tree.Map) tree.Map {
	var sized []any
	for _, template := range tree.Maps(set, templates...) {
		if size, found := s[tree.At[string](template, "metadata", "name")]; found {
			template = tree.With(template, Request, size.String())
		}
		sized = append(sized, template)
	}
	if sized == nil {
		return set
	}
	return tree.With(set, templates, sized)
}
