package managed

import (
	"slices"
	"strings"

	"github.com/settle/settle/internal/tree"
)

// Handover moves fields into one manager's apply entry, so that its next apply
// removes those that it does not name. client-go's csaupgrade does this for
// client-side managers only, and not for a single field.
type Handover struct {
	To string
	// From names the managers that give up all they own.
	From []string
	// Fields names fields to take from whoever owns them, or from nobody.
	Fields []tree.Path
}

var finalizers = fieldKeys(tree.Path{"metadata", "finalizers"})

// Of returns obj's managedFields after the handover, or nil if they stay as they are.
func (h Handover) Of(obj tree.Map) []any {
	if len(h.From)+len(h.Fields) == 0 {
		return nil
	}
	own := tree.Map{"manager": h.To, "operation": "Apply", "fieldsType": "FieldsV1"}
	var others []any
	gained, moved := Set{}, len(h.Fields) > 0
	for _, path := range h.Fields {
		gained = tree.With(gained, fieldKeys(path), setOf(tree.Get(obj, path...)))
	}
	for _, entry := range tree.Maps(obj, "metadata", "managedFields") {
		fields := tree.At[Set](entry, "fieldsV1")
		switch name := tree.At[string](entry, "manager"); {
		case entry["subresource"] != nil:
			others = append(others, entry)
			continue
		case name == h.To && entry["operation"] == "Apply":
			own = tree.Overlay(own, entry)
		case slices.Contains(h.From, name):
			// The server stores stringData as data, but records the former.
			if text := tree.At[Set](fields, "f:stringData"); text != nil && obj["stringData"] == nil {
				fields = tree.Overlay(tree.Without(fields, tree.Path{"f:stringData"}), Set{"f:data": text})
			}
			// A finalizer that the program itself adds by Update is no leftover.
			if held := tree.Get(fields, finalizers...); name == h.To && held != nil {
				others = append(others, tree.With(entry, tree.Path{"fieldsV1"}, tree.With(Set{}, finalizers, held)))
				fields = tree.Without(fields, finalizers)
			}
			gained, moved = tree.Overlay(gained, fields), moved || len(fields) > 0
		default:
			for _, path := range h.Fields {
				fields = tree.Without(fields, fieldKeys(path))
			}
			others = append(others, tree.With(entry, tree.Path{"fieldsV1"}, fields))
		}
		if own["apiVersion"] == nil {
			own["apiVersion"] = entry["apiVersion"]
		}
	}
	if !moved || own["apiVersion"] == nil {
		return nil
	}
	return append(others, tree.Overlay(own, tree.Map{"fieldsV1": gained}))
}

// setOf returns the Set of all fields of a value that holds no keyed list.
func setOf(value any) Set {
	set := Set{}
	if m, ok := value.(tree.Map); ok {
		set["."] = Set{}
		for key, inner := range m {
			set["f:"+key] = setOf(inner)
		}
	}
	return set
}

// Reset predicts an apply by the owner of set: each field of obj that set
// covers gets its value in to, and goes if to lacks it.
func Reset(obj tree.Map, set Set, to tree.Map) tree.Map {
	for key := range set {
		if name, ok := strings.CutPrefix(key, "f:"); ok {
			obj = tree.With(obj, tree.Path{name}, reset(obj[name], tree.At[Set](set, key), to[name]))
		}
	}
	return obj
}

func reset(value any, set Set, to any) any {
	if len(set) == 0 {
		return to
	}
	switch value := value.(type) {
	case tree.Map:
		toMap, _ := to.(tree.Map)
		if value = Reset(value, set, toMap); len(value) > 0 || to != nil {
			return value
		}
	case []any:
		toList, _ := to.([]any)
		members := Members(set)
		var items []any
		for _, item := range value {
			if i := slices.IndexFunc(members, func(m Member) bool { return m.Is(item) }); i < 0 {
				items = append(items, item)
			} else if j := slices.IndexFunc(toList, members[i].Is); j >= 0 {
				items = append(items, reset(item, members[i].Fields, toList[j]))
			}
		}
		if len(items) > 0 {
			return items
		}
	}
	return nil
}
