package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settle/settle/manifest"
)

// inFolder makes a folder of files the working one.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func wantNames(t *testing.T, in manifest.Input, want string) []manifest.Object {
	t.Helper()
	objects, err := manifest.Load(in)
	var names []string
	for _, o := range objects {
		names = append(names, o.GetName())
	}
	if got := strings.Join(names, " "); err != nil || got != want {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
	return objects
}

func TestFoldersSkipWhatIsNotAManifest(t *testing.T) {
	inFolder(t, map[string]string{
		"app/b.YML": configMap("b"), "app/a.yaml": configMap("a"), "app/sub/c.yaml": configMap("c"),
		"app/README.md": "# app", "app/a.yaml.bak": configMap("old"), "app/.hidden.yaml": configMap("hidden"), "app/empty.yaml": "",
		"app/Chart.yaml":         "apiVersion: v2\nname: app\n",
		"app/values.yaml":        "kind: Deployment\nimage: {{ broken\n",
		"app/kustomization.yaml": "resources: [a.yaml]\n",
		"app/package.json":       `{"name": "app"}`,
		"app/compose.yaml":       "services: {}\n",
		"app/patch.yaml":         "- {op: remove, path: /spec}\n",
		"app/catalog.yaml":       "apiVersion: skaffold/v4beta6\nkind: Config\n",
	})
	if err := os.Symlink("..", "app/sub/loop"); err != nil {
		t.Fatal(err)
	}
	wantNames(t, manifest.Input{Paths: []string{"app"}}, "a b")
	wantNames(t, manifest.Input{Paths: []string{"app"}, Recursive: true}, "a b c")
	wantNames(t, manifest.Input{Paths: []string{"app/a.yaml.bak", "-"}, Stdin: strings.NewReader(configMap("piped"))}, "old piped")
}

// A skipped object would be pruned.
func TestFoldersSkipNoBrokenManifest(t *testing.T) {
	inFolder(t, map[string]string{
		"a.yaml": "apiVersion: v1\nmetadata: {name: a}\n",
		"b.yaml": "kind: Pod\n\tspec: {}\n",
		"c.yaml": "../elsewhere/c.yaml",
		"d.yaml": "{{ include \"app\" . }}\n",
	})
	_, err := manifest.Load(manifest.Input{Paths: []string{"."}})
	wantMistakes(t, err, "a.yaml:1: a: kind is missing", "b.yaml:2: ", "c.yaml:1: expected an object", "d.yaml:1: an unrendered")
}

func TestPathsThatCannotBeRead(t *testing.T) {
	inFolder(t, nil)
	_, err := manifest.Load(manifest.Input{Paths: []string{"absent.yaml", "", "-", "https://127.0.0.1/a.yaml?token=x"}, Kustomize: "absent"})
	wantMistakes(t, err, "absent.yaml: cannot be read: no such file", "a path is empty", "<stdin>: there is no", "URLs are not read", "absent: cannot be read")
}

func TestAsIsKeepsWhatAVerdictNeeds(t *testing.T) {
	in := manifest.Input{Paths: []string{"-"}, AsIs: true, Stdin: strings.NewReader("{kind: Widget, metadata: {generation: 2}, status: {phase: Ready}}")}
	if o := wantNames(t, in, "")[0]; o.GetGeneration() != 2 || o.Object["status"] == nil {
		t.Errorf("got %v", o.Object)
	}
}

func TestKustomize(t *testing.T) {
	inFolder(t, map[string]string{
		"base/kustomization.yaml":   "resources: [a.yaml]\n",
		"base/a.yaml":               configMap("a"),
		"prod/kustomization.yaml":   "resources: [../base]\nnamePrefix: prod-\nnamespace: shop\n",
		"remote/kustomization.yaml": "resources:\n- https://127.0.0.1:1/a.yaml\n",
		"broken/kustomization.yaml": "resources: [a.yaml]\n",
		"broken/a.yaml":             configMap("a") + "data:\n\tk: v\n",
		"secret/kustomization.yaml": "secretGenerator: [{name: a, literals: [hunter2]}]\n",
	})
	if o := wantNames(t, manifest.Input{Kustomize: "prod"}, "prod-a")[0]; o.GetNamespace() != "shop" {
		t.Errorf("got %v", o.Object)
	}
	for dir, want := range map[string]string{
		"remote":      "kustomization.yaml:2: URLs are not read",
		"broken":      "a.yaml:6: the line is indented with a tab",
		"secret":      "literal source",
		"base/a.yaml": "needs the folder",
		".":           "unable to find one of 'kustomization.yaml'",
	} {
		if _, err := manifest.Load(manifest.Input{Kustomize: dir}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
}
