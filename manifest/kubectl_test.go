package manifest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/manifest"
)

// kubectlReads reads a path with kubectl's own reader.
func kubectlReads(t *testing.T, path string) (all []map[string]any) {
	t.Helper()
	infos, err := resource.NewLocalBuilder().Unstructured().Flatten().
		FilenameParam(false, &resource.FilenameOptions{Filenames: []string{path}, Recursive: true}).Do().Infos()
	if err != nil {
		t.Fatal(err)
	}
	for _, info := range infos {
		all = append(all, info.Object.(*unstructured.Unstructured).Object)
	}
	return all
}

func publicFiles(t *testing.T, folder string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, folder), "*"))
	if len(paths) == 0 {
		t.Fatalf("%s is empty", folder)
	}
	return paths
}

func TestPublicFilesReadAsKubectlReadsThem(t *testing.T) {
	for _, path := range append(publicFiles(t, "awkward"), publicFiles(t, "manifests")...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			objects, err := manifest.Load(manifest.Input{Paths: []string{path}, Recursive: true, AsIs: true})
			if err != nil {
				t.Fatal(err)
			}
			got, want := contents(objects), kubectlReads(t, path)
			if filepath.Base(path) == "items-but-not-a-list.yaml" {
				// kubectl takes any object with items for a List, and loses it.
				if len(got) == 0 || got[0]["kind"] != "NotAList" {
					t.Fatalf("the object with items is lost: got %v", got)
				}
				got = got[1:]
			}
			if !reflect.DeepEqual(want, got) {
				t.Error(cmp.Diff(want, got))
			}
		})
	}
}

func TestRealInstallsHaveNoMistakes(t *testing.T) {
	objects, err := manifest.Load(manifest.Input{Paths: publicFiles(t, "manifests"), Recursive: true})
	if errs := manifest.Check(objects); err != nil || len(errs) > 0 {
		t.Errorf("got %v\n%v", err, errs)
	}
}

func TestLabelledObjectsCanBeReadForJudging(t *testing.T) {
	data, err := os.ReadFile(testenv.Data(t, "health/cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var c struct {
			ID     string          `json:"id"`
			Object json.RawMessage `json:"object"`
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		if objects, err := manifest.Load(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(c.Object), AsIs: true}); err != nil || len(objects) != 1 {
			t.Errorf("%s: got %d objects and %v", c.ID, len(objects), err)
		}
	}
}

// differs matches what the reader treats otherwise: the line ends and byte order
// marks that it mends, and the bare tag "!", which its parser drops.
var differs = regexp.MustCompile(`[\r\x{feff}]|!(\s|\x{85}|\x{2028}|\x{2029}|$)`)

// FuzzValue holds the reader to kubectl's conversion, wherever both accept a value.
func FuzzValue(f *testing.F) {
	for seed := range strings.FieldsSeq(`NO y on ~ 0755 0o17 089 0x1F 0b11 -0b11 1_000 1e3 1.0 .5 +1 1:30 2001-01-01 2001-01-01T10:00:00Z
		9223372036854775808 1e30 -0.0 = << 'a' "\x41" [1,a] {1.0:,y:} ._1 0x1p4`) {
		f.Add(seed)
	}
	for _, seed := range []string{"|+\n  a\n\n", ">-\n  a\n  b", "!!str 1", "!!float 1", "!!binary aGk=", "{a: 1, <<: [{a: 2, b: 2}, {b: 3}]}", "[&a {k: 1}, *a]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		text := []byte(configMap("a") + "value: " + value + "\n")
		var want map[string]any
		objects, err := manifest.Parse("app.yaml", text)
		if err != nil || len(objects) != 1 || differs.MatchString(value) || yaml.Unmarshal(text, &want) != nil {
			return
		}
		if diff := cmp.Diff(want["value"], objects[0].Object["value"]); diff != "" {
			t.Error(diff)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		configMap("a") + "data: {k: 1}\n--- # b\n" + configMap("b") + "...\n",
		`{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{}]}}]} {}`,
		"apiVersion: v1\nkind: PodList\n<<: {items: [&a {metadata: {name: a}}, {<<: *a}]}\n",
		"kind: List\nitems: [{}, {}]\nitems: []\n", "a: &a [*a]", "a: {{ b }}\n\tc: \"", "\xff\xfea\x00:\x00\n\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := manifest.Parse("app.yaml", data)
		errs, _ := errors.AsType[manifest.Errors](err)
		for _, e := range append(errs, manifest.Check(objects)...) {
			if e.Source.File != "app.yaml" || e.Message == "" || strings.ContainsAny(e.Error(), "\n\x1b") {
				t.Errorf("got the mistake %q", e)
			}
		}
		for _, o := range objects {
			text, err := o.MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([]map[string]any{o.Object}, contents(parse(t, string(text)))); diff != "" {
				t.Errorf("it does not read back as itself:\n%s", diff)
			}
		}
	})
}
