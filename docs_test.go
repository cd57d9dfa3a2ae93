package settle_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestCodeInTheGuidesComesFromExamples(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var examples string
	for _, file := range []string{"example_test.go", "ctrl/example_test.go", "deploy/example_test.go"} {
		examples += words(string(must(os.ReadFile(file))))
	}
	for _, page := range []string{"README.md", "docs/library.md", "docs/helpers.md", "docs/sets.md"} {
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
