package patch_test

import (
	"encoding/json"
	"flag"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/settle/settle/internal/patch"
	"github.com/settle/settle/internal/tree"
)

func TestMain(m *testing.M) {
	// These are defaults, which the command line overrides.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "3000")
	m.Run()
}

// Few keys and values make two drawn trees overlap.
func objects(depth int) *rapid.Generator[tree.Map] {
	return rapid.MapOfN(rapid.SampledFrom([]string{"name", "a", "b/c", "~"}), values(depth-1), 0, 4)
}

func values(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{"", "x", "y", "z", 0.0, 1.0, false})
	if depth == 0 {
		return scalars
	}
	lists := func(items *rapid.Generator[any]) *rapid.Generator[any] {
		return rapid.Map(rapid.SliceOfN(items, 0, 4), func(list []any) any { return append([]any{}, list...) })
	}
	return rapid.OneOf(scalars, objects(depth).AsAny(), lists(objects(depth).AsAny()), lists(values(depth-1)))
}

// apply does what a server does with the first of the patches that fits.
func apply(t rapid.TB, change patch.Change, stored tree.Map) (result tree.Map) {
	patches, err := change.Build()
	if err != nil {
		t.Fatal(err)
	}
	document, _ := json.Marshal(stored)
	for _, p := range patches {
		var patched []byte
		if p.Type == types.MergePatchType {
			patched, err = jsonpatch.MergePatch(document, p.Data)
		} else if script, decodeErr := jsonpatch.DecodePatch(p.Data); decodeErr != nil {
			t.Fatal(decodeErr)
		} else {
			patched, err = script.Apply(document)
		}
		if err == nil && json.Unmarshal(patched, &result) == nil {
			return result
		}
	}
	t.Fatalf("none of %s fits %s: %v", patches, document, err)
	return nil
}

func TestAPatchLeadsFromBeforeToAfter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		change := patch.Change{
			Before: objects(3).Draw(t, "before"), After: objects(3).Draw(t, "after"),
			Typed: rapid.Bool().Draw(t, "typed"), AllZeros: rapid.Bool().Draw(t, "all zeros"),
		}
		if diff := cmp.Diff(change.After, apply(t, change, change.Before)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestItemsThatStayKeepTheirUnknownFields(t *testing.T) {
	names := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-f]`), 1, 6, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		var before, stored, after, want []any
		unknown := map[string]any{}
		for _, name := range names.Draw(t, "before") {
			unknown[name] = "of " + name
			before = append(before, tree.Map{"name": name})
			stored = append(stored, tree.Map{"name": name, "unknown": unknown[name]})
		}
		for _, name := range names.Draw(t, "after") {
			item := tree.With(tree.Map{"name": name}, tree.Path{"value"}, rapid.SampledFrom([]any{nil, "new"}).Draw(t, "value"))
			after, want = append(after, item), append(want, tree.With(item, tree.Path{"unknown"}, unknown[name]))
		}
		change := patch.Change{Before: tree.Map{"list": before}, After: tree.Map{"list": after}, Typed: true}
		if diff := cmp.Diff(tree.Map{"list": want}, apply(t, change, tree.Map{"list": stored})); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAZeroMayBeAbsentOnTheServer(t *testing.T) {
	list := func(value string) []any { return []any{tree.Map{"name": "a", "value": value}} }
	change := patch.Change{
		Typed:  true,
		Before: tree.Map{"list": list("x"), "gone": "", "inner": tree.Map{"a": 0.0, "b": 0.0}},
		After:  tree.Map{"list": list("y"), "inner": tree.Map{"a": 1.0, "b": 0.0}},
	}
	if diff := cmp.Diff(change.After, apply(t, change, tree.Map{"list": list("x")})); diff != "" {
		t.Error(diff)
	}
}
