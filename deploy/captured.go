package deploy

import (
	"slices"

	"github.com/settle/settle/deploy/internal/custody"
	"github.com/settle/settle/internal/managed"
	"github.com/settle/settle/internal/tree"
)

// restoration returns the apply that takes live back to captured: the old
// values of the fields that the set took over or has set. What others have
// written meanwhile is not touched.
func restoration(captured, live tree.Map) tree.Map {
	if live == nil {
		return tree.Content(captured)
	}
	fields := managed.AppliedBy(live, FieldManager)
	taken := append(custody.Predecessors(captured, custody.OwnerOf(captured, "", FieldManager), FieldManager), FieldManager)
	for _, e := range managed.Entries(captured) {
		if e.Subresource == "" && slices.Contains(taken, e.Manager) {
			fields = tree.Overlay(fields, e.Fields)
		}
	}
	if tree.Get(fields, "f:stringData") != nil { // the server stored that as data
		fields = tree.Overlay(fields, managed.Set{"f:data": fields["f:stringData"]})
	}
	want := tree.Content(managed.Extract(captured, fields))
	for _, path := range []tree.Path{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		want = tree.With(want, path, tree.Get(captured, path...))
	}
	return want
}
