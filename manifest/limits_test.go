package manifest_test

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/settle/settle/manifest"
)

// aliasBomb expands to 10 to the power of levels values.
func aliasBomb(levels int) string {
	text := configMap("a") + "l0: &l0 x\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("l%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d, ", i-1), 10))
	}
	return text
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestInputPastALimitIsRefusedInBoundedMemory(t *testing.T) {
	text := strings.NewReader
	for name, c := range map[string]struct {
		input io.Reader
		want  string
	}{
		"endless input":      {endless{}, "limit of 128 MiB"},
		"many documents":     {text(strings.Repeat("a\n---\n", 200_001)), "limit of 200000 documents"},
		"many values":        {text("a: [" + strings.Repeat("1,", 3_000_000) + "]"), "million in one document"},
		"deep YAML":          {text("a: " + strings.Repeat("[", 600) + strings.Repeat("]", 600)), "limit of 500 levels"},
		"very deep YAML":     {text(strings.Repeat("- ", 1_000_000) + "a"), "limit of 500 levels"},
		"very deep JSON":     {text(strings.Repeat(`{"a":`, 500_000) + "1" + strings.Repeat("}", 500_000)), "limit of 500 levels"},
		"alias bomb":         {text(aliasBomb(30)), "aliases expand"},
		"many smaller bombs": {text(strings.Repeat(aliasBomb(5)+"---\n", 1000)), "aliases expand"},
		"alias of itself":    {text("a: &a [*a]"), "aliases expand"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := manifest.Load(manifest.Input{Paths: []string{"-"}, Stdin: c.input})
			runtime.ReadMemStats(&after)
			wantMistakes(t, err, "<stdin>")
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 600 {
				t.Errorf("allocated %d MiB", used)
			}
		})
	}
}

// app returns n objects of about 2 kB, one in ten of them a Deployment.
func app(n int) []byte {
	var b []byte
	for i := range n {
		if i%10 == 0 {
			b = fmt.Appendf(b, `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-%d
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1.0
        env:
%s`, i, strings.Repeat("        - name: SETTING\n          value: some value\n", 35))
		} else {
			b = fmt.Appendf(b, "---\n%sdata:\n  text: |\n%s", configMap(fmt.Sprint("settings-", i)), strings.Repeat("    a line of a configuration file, of usual length\n", 37))
		}
	}
	return b
}

func BenchmarkParseAndCheck(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			data := app(n)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				objects, err := manifest.Parse("app.yaml", data)
				if errs := manifest.Check(objects); err != nil || len(errs) > 0 || len(objects) != n {
					b.Fatal(len(objects), err, errs)
				}
			}
		})
	}
}
