package tree_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/tree"
)

func parse(t *testing.T, text string) (m tree.Map) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestParsePath(t *testing.T) {
	for text, want := range map[string]tree.Path{
		"spec.replicas": {"spec", "replicas"}, "labels[a.b/c].d": {"labels", "a.b/c", "d"},
		"": nil, "a..b": nil, "a.": nil, "a[b": nil,
	} {
		got, err := tree.ParsePath(text)
		if !slices.Equal(got, want) || (err == nil) != (want != nil) || want != nil && got.String() != text {
			t.Errorf("ParsePath(%q) = %q, %v", text, got, err)
		}
	}
}

func TestEditsLeaveTheOriginal(t *testing.T) {
	const original = `{a: {b: {c: 1}}, d: 2}`
	m := parse(t, original)
	got := []tree.Map{tree.With(m, tree.Dotted("a.e"), "x"), tree.Without(m, tree.Dotted("a.b.c")), tree.Overlay(m, parse(t, `{a: {b: 3}}`)), m}
	want := []tree.Map{parse(t, `{a: {b: {c: 1}, e: x}, d: 2}`), parse(t, `{d: 2}`), parse(t, `{a: {b: 3}, d: 2}`), parse(t, original)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRebase(t *testing.T) {
	before, after := parse(t, `{m: {a: 1, b: 1}}`), parse(t, `{m: {a: 2}, new: {a: 1}}`)
	for onto, want := range map[string]string{
		`{m: {a: 1, b: 1, c: 1}, new: {b: 1}}`: `{m: {a: 2, c: 1}, new: {a: 1, b: 1}}`,
		`{m: {a: 2}}`:                          `{m: {a: 2}, new: {a: 1}}`,
		`{m: {a: 3, b: 1}}`:                    `null`,
		`{m: {a: 1, b: 3}}`:                    `null`,
	} {
		if got, ok := tree.Rebase(before, after, parse(t, onto)); ok != (got != nil) || !tree.Equal(got, parse(t, want)) {
			t.Errorf("onto %s: got %v, %t, want %s", onto, got, ok, want)
		}
	}
}

func TestDiffNamesItemsByTheirKeys(t *testing.T) {
	got := tree.Diff(parse(t, `{list: [{name: a, v: 1}, {name: b}], m: {x.y: 1}}`), parse(t, `{list: [{name: b}, {name: a, v: 2}]}`))
	if diff := cmp.Diff([]tree.Difference{{Path: "list[name=a].v", Before: 1.0, After: 2.0}, {Path: "m[x.y]", Before: 1.0}}, got); diff != "" {
		t.Error(diff)
	}
}
