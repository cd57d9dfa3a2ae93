package settle_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestCodeInTheGuidesComesFromExamples(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	examples := words(string(must(os.ReadFile("example_test.go"))) + string(must(os.ReadFile("ctrl/example_test.go"))))
	for _, page := range []string{"docs/library.md", "docs/helpers.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(page))), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no Go code", page)
		}
		for _, block := range blocks {
			if !strings.Contains(examples, words(block[1])) {
				t.Errorf("no example runs this code of %s:\n%s", page, block[1])
			}
		}
	}
}
