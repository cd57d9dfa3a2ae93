package fingerprint_test

import (
	"flag"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"pgregory.net/rapid"

	"github.com/settle/settle/internal/fingerprint"
	"github.com/settle/settle/internal/managed"
	"github.com/settle/settle/internal/tree"
)

func TestMain(m *testing.M) {
	// These are defaults, which the command line overrides.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300")
	m.Run()
}

// deployments draws from few values, so that two writers often meet in a field.
// They have a map, a set, a keyed list, an atomic list and a scalar.
var deployments = rapid.Custom(func(t *rapid.T) tree.Map {
	d := tree.Map{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": tree.Map{"name": "web"}}
	maybe := func(path string, values ...any) {
		d = tree.With(d, tree.Dotted(path), rapid.SampledFrom(append([]any{nil}, values...)).Draw(t, path))
	}
	a, b := tree.Map{"name": "a", "image": "1"}, tree.Map{"name": "b", "args": []any{"x"}}
	maybe("metadata.labels.a", "1", "2")
	maybe("metadata.finalizers", []any{"f"}, []any{"f", "g"})
	maybe("spec.replicas", int64(0), int64(1))
	maybe("spec.template.spec.containers", []any{a}, []any{a, b}, []any{b, a}, []any{tree.Map{"name": "b", "args": []any{"x", "y"}}})
	return d
})

// The server's own field manager is the judge of what an apply does.
func TestSettledMeansThatAnApplyChangesNothing(t *testing.T) {
	converter := applyconfigurations.NewTypeConverter(scheme.Scheme)
	rapid.Check(t, func(t *rapid.T) {
		server := managedfieldstest.NewTestFieldManager(converter, appsv1.SchemeGroupVersion.WithKind("Deployment"))
		live := func() tree.Map {
			content, _ := tree.Of(server.Live().DeepCopyObject())
			return content
		}
		apply := func(want tree.Map, manager string) {
			if err := server.Apply(&unstructured.Unstructured{Object: runtime.DeepCopyJSON(want)}, manager, true); err != nil {
				t.Fatal(err)
			}
		}
		var mark fingerprint.Mark
		a := fingerprint.Apply{Want: deployments.Draw(t, "first"), Manager: "ours", Complete: true}
		for range 6 {
			switch rapid.IntRange(0, 2).Draw(t, "step") {
			case 0:
				a.Want = deployments.Draw(t, "ours")
			case 1:
				apply(deployments.Draw(t, "theirs"), "theirs")
			}
			before := live()
			apply(a.Want, a.Manager)
			after := live()
			same := tree.Equal(tree.Content(before)["spec"], tree.Content(after)["spec"]) &&
				tree.Equal(tree.Get(before, "metadata", "labels"), tree.Get(after, "metadata", "labels")) &&
				tree.Equal(tree.Get(before, "metadata", "finalizers"), tree.Get(after, "metadata", "finalizers"))
			if !same && (a.Settled(before, mark) || a.Settled(before, fingerprint.Mark{})) {
				t.Fatalf("settled, but the apply led from %v to %v", before, after)
			}
			cached := a
			cached.Complete = false
			if !same && len(managed.Entries(before)) > 0 && cached.Settled(stripped(before), mark) {
				t.Fatalf("settled without managedFields, but the apply led from %v to %v", before, after)
			}
			mark = a.Mark(after)
			if !a.Settled(after, fingerprint.Mark{}) || !cached.Settled(stripped(after), mark) {
				t.Fatalf("not settled right after the apply: %v", after)
			}
		}
	})
}

func stripped(obj tree.Map) tree.Map { return tree.Without(obj, tree.Dotted("metadata.managedFields")) }

func TestAMarkIsForOneUID(t *testing.T) {
	a := fingerprint.Apply{Want: tree.Map{"data": tree.Map{"a": "1"}}}
	with := func(uid string) tree.Map { return tree.With(a.Want, tree.Dotted("metadata.uid"), uid) }
	if mark := a.Mark(with("one")); !a.Settled(with("one"), mark) || a.Settled(with("two"), mark) {
		t.Error("the mark must settle its own object, and no namesake")
	}
}
