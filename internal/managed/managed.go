// Package managed reads and edits the server's record of who owns which field
// of an object. It needs no schema: the record itself names the keys of lists.
package managed

import (
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/internal/tree"
)

// Set is a set of fields in the FieldsV1 form. Its keys are "f:NAME" for a
// field, "k:JSON" for a list item with those keys, "v:JSON" for a list item
// with that value, and "." for the node itself. An empty Set is a whole value.
type Set = tree.Map

// Entry is what one writer owns through one kind of request.
type Entry struct {
	Manager     string
	Applied     bool
	Subresource string
	Time        string
	Fields      Set
}

// Entries returns obj's record. It is empty if a cache has stripped it.
func Entries(obj tree.Map) []Entry {
	var entries []Entry
	for _, e := range tree.Maps(obj, "metadata", "managedFields") {
		entries = append(entries, Entry{
			Manager:     tree.At[string](e, "manager"),
			Applied:     e["operation"] == "Apply",
			Subresource: tree.At[string](e, "subresource"),
			Time:        tree.At[string](e, "time"),
			Fields:      tree.At[Set](e, "fieldsV1"),
		})
	}
	return entries
}

// AppliedBy returns the fields that manager owns by server-side apply, or nil.
func AppliedBy(obj tree.Map, manager string) Set {
	for _, e := range Entries(obj) {
		if e.Manager == manager && e.Applied && e.Subresource == "" {
			return e.Fields
		}
	}
	return nil
}

// Has reports whether set holds the field at path, or anything below it.
func Has(set Set, path tree.Path) bool { return tree.Get(set, fieldKeys(path)...) != nil }

// Split returns the part of set at or below path, and the rest.
func Split(set Set, path tree.Path) (inside, outside Set) {
	keys := fieldKeys(path)
	return tree.With(Set{}, keys, tree.Get(set, keys...)), tree.Without(set, keys)
}

// Mentions reports whether set holds a field of that name, at any depth.
func Mentions(set Set, name string) bool {
	for key := range set {
		if key == "f:"+name || Mentions(tree.At[Set](set, key), name) {
			return true
		}
	}
	return false
}

// Owners names the managers that hold the field at path, or anything below it.
func Owners(obj tree.Map, path tree.Path) (names []string) {
	for _, e := range Entries(obj) {
		if Has(e.Fields, path) {
			names = append(names, e.Manager)
		}
	}
	return names
}

// Within reports whether set holds as one value a map that path leads into. A Service's selector is such a map.
func Within(set Set, path tree.Path) bool {
	for i := 1; i < len(path); i++ {
		if inner, held := tree.Get(set, fieldKeys(path[:i])...).(Set); held && len(inner) == 0 {
			return true
		}
	}
	return false
}

func fieldKeys(path tree.Path) tree.Path {
	keys := make(tree.Path, len(path))
	for i, key := range path {
		keys[i] = "f:" + key
	}
	return keys
}

// Extract returns the part of obj that set covers.
func Extract(obj tree.Map, set Set) tree.Map {
	out := tree.Map{}
	for key, inner := range set {
		if name, ok := strings.CutPrefix(key, "f:"); ok && obj[name] != nil {
			inner, _ := inner.(Set)
			out[name] = extract(obj[name], inner)
		}
	}
	return out
}

func extract(value any, set Set) any {
	if len(set) == 0 {
		return value
	}
	switch value := value.(type) {
	case tree.Map:
		return Extract(value, set)
	case []any:
		out, members := []any{}, Members(set)
		for _, item := range value {
			i := slices.IndexFunc(members, func(m Member) bool { return m.Is(item) })
			if i < 0 {
				continue
			}
			if m, ok := item.(tree.Map); ok && members[i].keys != nil {
				item = tree.Overlay(members[i].keys, Extract(m, members[i].Fields))
			}
			out = append(out, item)
		}
		return out
	}
	return value
}

// Member is one item of a list in a Set.
type Member struct {
	// Fields is what the Set holds of the item.
	Fields Set
	keys   tree.Map
	value  any
}

// Members returns the list items that set names.
func Members(set Set) []Member {
	var members []Member
	for key := range set {
		m := Member{Fields: tree.At[Set](set, key)}
		if text, ok := strings.CutPrefix(key, "k:"); ok && utiljson.Unmarshal([]byte(text), &m.keys) == nil {
			members = append(members, m)
		} else if text, ok := strings.CutPrefix(key, "v:"); ok && utiljson.Unmarshal([]byte(text), &m.value) == nil {
			members = append(members, m)
		}
	}
	return members
}

// Is reports whether item is this member. An item may leave out a key that
// has a default, as a port does with its protocol.
func (m Member) Is(item any) bool {
	if m.keys == nil {
		return tree.Equal(m.value, item)
	}
	fields, _ := item.(tree.Map)
	matched := false
	for key, value := range m.keys {
		if fields[key] == nil {
			continue
		}
		if matched = tree.Equal(fields[key], value); !matched {
			return false
		}
	}
	return matched
}
