package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle"
	"github.com/settle/settle/manifest"
)

// mistake records a fault in an object, at a field if that is not empty.
func (p *plan) mistake(obj manifest.Object, field, message string) {
	source := obj.Source
	if field != "" {
		source = obj.Locate(field)
	}
	p.add(&manifest.Error{Source: source, Object: settle.IDOf(obj.Unstructured).String(), Message: strings.ReplaceAll(message, "\n", "; ")})
}

func (p *plan) add(mistakes ...*manifest.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mistakes = append(p.mistakes, mistakes...)
}

// first reports whether this is the first time that it is asked about key.
func (p *plan) first(key ...string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := fmt.Sprint(key)
	seen := p.once[text]
	p.once[text] = true
	return !seen
}

// err returns the mistakes so far, in the order of the files.
func (p *plan) err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(p.mistakes, func(a, b *manifest.Error) int {
		return cmp.Or(cmp.Compare(a.Source.File, b.Source.File), cmp.Compare(a.Source.Line, b.Source.Line), cmp.Compare(a.Object, b.Object))
	})
	return slices.Clone(p.mistakes)
}
