package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
)

// longestSelector keeps a URL below the 8 KB at which common proxies refuse it.
const longestSelector = 4000

// group is some workloads whose selectors differ only in their values, so that
// one selector finds the pods of all: app=web and app=db make "app in (db,web)".
type group struct {
	members []*patient
	// shape is the selector of any member, and values holds those of all for each of its terms.
	shape  labels.Requirements
	values []sets.Set[string]
	size   int
}

func groupBySelector(patients []*patient) (groups []*group) {
	filling := map[string]*group{}
	for _, p := range patients {
		terms := p.workload.selector
		shape := render(terms, func(int) []string { return nil })
		g := filling[shape]
		if g == nil || g.size > longestSelector {
			g = &group{shape: terms}
			for range terms {
				g.values = append(g.values, sets.New[string]())
			}
			filling[shape], groups = g, append(groups, g)
		}
		g.add(p)
	}
	return groups
}

func (g *group) add(p *patient) {
	g.members = append(g.members, p)
	for i, term := range p.workload.selector {
		for _, value := range term.ValuesUnsorted() {
			if !g.values[i].Has(value) {
				g.values[i].Insert(value)
				g.size += len(value) + len("%2C")
			}
		}
	}
}

func (g *group) selector() string {
	return render(g.shape, func(i int) []string { return sets.List(g.values[i]) })
}

// render writes terms with other values for those that choose by value.
func render(terms labels.Requirements, values func(term int) []string) string {
	byValue := []selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}
	parts := make([]string, len(terms))
	for i, term := range terms {
		parts[i] = term.String()
		if slices.Contains(byValue, term.Operator()) {
			parts[i] = fmt.Sprintf("%s in (%s)", term.Key(), strings.Join(values(i), ","))
		}
	}
	return strings.Join(parts, ",")
}
