package manifest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/settle/settle/manifest"
)

// configMap has four lines.
func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func parse(t testing.TB, text string) []manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("app.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func contents(objects []manifest.Object) (all []map[string]any) {
	for _, o := range objects {
		all = append(all, o.Object)
	}
	return all
}

// wantMistakes checks that err has one mistake for each of wants, in order, that begins with it.
func wantMistakes(t *testing.T, err error, wants ...string) {
	t.Helper()
	got, _ := errors.AsType[manifest.Errors](err)
	if len(got) != len(wants) {
		t.Fatalf("got %d mistakes:\n%v\nwant %q", len(got), err, wants)
	}
	for i, want := range wants {
		if !strings.HasPrefix(got[i].Error(), want) {
			t.Errorf("got  %v\nwant %s", got[i], want)
		}
	}
}

func ExampleParse() {
	_, err := manifest.Parse("app.yaml", []byte(`kind: Service
apiVersion: v1
metadata:
  name: web
  name: api
---
kind: Job
apiVersion: batch/v1
metadata: {generateName: migrate-}
`))
	fmt.Println(err)
	// Output:
	// app.yaml:5: Service api: duplicate key "name", also on the line above
	// app.yaml:9: Job: generateName would make a new object on every run: set metadata.name
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	const data = "data:\n  text: |\n    één\n    {{ two }}\n"
	const inJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "%s"}, "data": {"text": "\u00e9én\n{{ two }}\n"}}`
	a, b := configMap("a")+data, configMap("b")+data
	jsonA, jsonB := fmt.Sprintf(inJSON, "a"), fmt.Sprintf(inJSON, "b")
	clean := a + "---\n" + b
	encode := func(e encoding.Encoding) string {
		text, _ := e.NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	want := contents(parse(t, clean))
	for name, text := range map[string]string{
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"no final newline":   strings.TrimSuffix(clean, "\n"),
		"BOMs":               "\ufeff" + a + "\ufeff---\n" + b,
		"UTF-16 LE":          encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 BE":          encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16 without BOM": encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"UTF-32":             encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"helm template":      "---\n# Source: a.yaml\n" + a + "---\n# Source: empty.yaml\n\n--- # b\n" + b + "---",
		"directive and ends": "%YAML 1.2\n---\n" + a + "...\n---\nnull\n---\n" + b + "...\n",
		"JSON stream":        jsonA + jsonB,
		"JSON beside YAML":   jsonA + "\n---\n" + b,
		"JSON and comments":  "# a\n" + jsonA + " # done\n# b\n" + jsonB + "\n",
		"nested Lists":       `{"kind": "List", "items": [` + jsonA + `, null, {"kind": "List", "items": [` + jsonB + "]}]}",
		"anchors and merges": `{apiVersion: v1, kind: ConfigMapList, items: [&a {metadata: {name: a}, data: {text: "één\n{{ two }}\n"}}, {<<: *a, metadata: {name: b}}]}`,
		"kubectl get": a + "status: {phase: Active}\n---\n" + strings.Replace(b, "  name:", `  uid: "1"
  resourceVersion: "2"
  creationTimestamp: "2026-01-01T00:00:00Z"
  managedFields: [{manager: kubectl}]
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
  name:`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, contents(parse(t, text))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMistakesHaveTheirLineAndCause(t *testing.T) {
	a := configMap("a")
	for name, c := range map[string]struct{ text, want string }{
		"tab":                       {a + "data:\n\tk: v\n", ":6: the line is indented with a tab"},
		"special space":             {a + "data:\n  k: v\n\u00a0\u00a0l: v\n  m: v\n", ":7: the line is indented with a non-breaking"},
		"special space that parses": {a + "data:\n\u00a0\u00a0l: v\n", ":6: ConfigMap a: the line is indented with a non-breaking"},
		"a List by name only":       {"apiVersion: v1\nkind: AllowList\nitems:\nspec: {}\n", ":1: AllowList: metadata.name is missing"},
		"special space after a key": {"apiVersion:\u00a0v1\nkind: Pod\n", ":1: a non-breaking"},
		"code fence":                {a + "```\n", ":5: a Markdown code fence"},
		"JSON comment":              {"// a pod\n{\n\"kind\": \"Pod\"\n}", ":1: a // or /* comment"},
		"JSON comment inside":       {"{\n\"a\": 1,\n// a pod\n\"kind\": \"Pod\"\n}", ":3: a // or /* comment"},
		"indentation":               {a + "data:\n    k: v\n  l: v\n", ":7: invalid YAML: this line does not fit"},
		"open quote":                {a + "data:\n  k: \"v\n  l: v\n", ":6: a quote is never closed"},
		"duplicate key":             {a + "data:\n  k: v\n  l: v\n  k: w\n", `:8: ConfigMap a: duplicate key "k", also 2 lines above`},
		"duplicate JSON key":        {"{\"apiVersion\": \"v1\", \"kind\": \"Pod\",\n\"metadata\": {\"name\": \"a\",\n\"name\": \"a\"}}", `:3: Pod a: duplicate key "name"`},
		"duplicate items":           {"kind: List\nitems: [null, {kind: List, items: []}]\nitems: []\n", `:3: duplicate key "items"`},
		"missing comma":             {"{\"a\": 1\n, \"b\": 2\n, \"c\": 3\n\"d\": 4\n}", ":4: invalid JSON: unexpected character after"},
		"no kind":                   {"apiVersion: v1\nmetadata: {name: a}\n", ":1: a: kind is missing"},
		"Kind":                      {"apiVersion: v1\nKind: Pod\nmetadata: {name: a}\n", `:2: a: kind is missing: is "Kind" meant`},
		"no name":                   {"apiVersion: v1\nkind: Pod\nmetadata:\n  labels: {}\n", ":3: Pod: metadata.name is missing"},
		"number as name":            {configMap("123"), ":4: ConfigMap: metadata.name must be text, but without quotes its value reads as a number"},
		"NO as namespace":           {a + "  namespace: no\n", ":5: ConfigMap a: metadata.namespace must be text, but without quotes its value reads as a boolean"},
		"template as value":         {a + "data:\n  k: {{ .Values.k }}\n", ":6: ConfigMap a: an unrendered {{ }}"},
		"template as line":          {a + "{{- if .Values.k }}\ndata: {}\n{{- end }}\n", ":5: an unrendered {{ }}"},
		"template in an image":      {a + "data:\n  k: {{ .image }}:{{ .tag }}\n", ":6: an unrendered {{ }}"},
		"innocent braces":           {a + "data:\n  k: \"{{ x }}\"\n\tl: v\n", ":7: the line is indented with a tab"},
		"merge conflict":            {a + "<<<<<<< HEAD\ndata: {}\n=======\n>>>>>>> main\n", ":5: an unresolved merge conflict"},
		"unknown alias":             {a + "data: *settings\n", ":5: an alias has no anchor"},
		"a bare list":               {"- kind: Pod\n", ":1: expected an object"},
		"a kustomization":           {"kind: Kustomization\napiVersion: kustomize.config.k8s.io/v1beta1\n", ":1: Kustomization: this is a kustomization"},
		"Latin-1":                   {a + "# caf\xe9\n", ":5: the text is not valid UTF-8"},
		"UTF-16 cut short":          {"\xff\xfea\x00b", ": the file begins as UTF-16"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := manifest.Parse("app.yaml", []byte(c.text))
			wantMistakes(t, err, "app.yaml"+c.want)
		})
	}
}

func TestABrokenDocumentHidesNothing(t *testing.T) {
	objects, err := manifest.Parse("app.yaml", []byte("a:\n\tb: c\n---\n"+configMap("good")+"---\n"+configMap(`""`)))
	wantMistakes(t, err, "app.yaml:2: the line is indented with a tab", "app.yaml:12: ConfigMap: metadata.name is missing")
	if len(objects) != 1 || objects[0].Source.String() != "app.yaml:4" {
		t.Errorf("got %v, want the object at line 4", objects)
	}
}

func TestNoMistakeQuotesASecret(t *testing.T) {
	for _, value := range []string{"*hunter2", "&hunter2 *hunter2", "hunter2: x", `"hunter2`, "@hunter2", "[hunter2]", "hunter2!", "!!int hunter2", "{hunter2: a, hunter2: b}", "!hunter2!x y"} {
		objects, err := manifest.Parse("app.yaml", []byte("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  password: "+value+"\n"))
		if err == nil {
			err = manifest.Check(objects)
		}
		if text := err.Error(); text == "" || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %q", value, text)
		}
	}
}

func TestLocate(t *testing.T) {
	o := parse(t, `# pods
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata:
    name: a
    labels:
      app.example.com/name: a
  spec:
    containers:
    - name: one
    - name: two
      ports:
      - containerPort: 80
      - containerPort: 81
`)[0]
	for path, want := range map[string]int{
		"": 4, "spec.containers[1].name": 13, "metadata.labels[app.example.com/name]": 9, ".metadata.labels.app.example.com/name": 9,
		`.spec.containers[name="two"].ports[containerPort=81,protocol="TCP"]`: 16, "spec.containers[0].image": 12, "status": 4,
	} {
		if got := o.Locate(path); got.Line != want {
			t.Errorf("%q: got %v, want line %d", path, got, want)
		}
	}
}
