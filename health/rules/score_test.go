package rules_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/health"
	"github.com/settle/settle/health/rules"
	"github.com/settle/settle/internal/testenv"
)

// labelled is an object with the label that Argo CD's contributors gave it.
type labelled struct {
	ID     string         `json:"id"`
	Label  string         `json:"label"`
	Object map[string]any `json:"object"`
}

func readCases(t testing.TB) (cases []labelled) {
	data, err := os.ReadFile(testenv.Data(t, "health/cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var c labelled
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

type rate struct{ wrong, of int }

func (r *rate) count(wrong bool) {
	r.of++
	if wrong {
		r.wrong++
	}
}

func (r rate) String() string {
	return fmt.Sprintf("%d of %d (%.1f%%)", r.wrong, r.of, 100*float64(r.wrong)/float64(r.of))
}

type score struct{ falseReady, missedReady, falseFailed rate }

func (s *score) add(label string, state health.State) {
	switch label {
	case "Healthy":
		s.missedReady.count(state != health.Ready)
		s.falseFailed.count(state == health.Failed)
	case "Progressing":
		s.falseFailed.count(state == health.Failed)
		fallthrough
	case "Degraded":
		s.falseReady.count(state == health.Ready)
	}
}

func TestScore(t *testing.T) {
	cases := readCases(t)
	for name, judge := range map[string]health.Judge{"convention": health.Of, "bundled": rules.Judge(rules.Bundled())} {
		t.Run(name, func(t *testing.T) {
			var all score
			for _, c := range cases {
				v := judge(&unstructured.Unstructured{Object: c.Object}, health.Facts{})
				if v.Reason == "" || v.Message == "" || v.Reason == rules.ReasonBadRule {
					t.Errorf("%s: %+v", c.ID, v)
				}
				all.add(c.Label, v.State)
			}
			t.Logf("false Ready %v, Healthy not Ready %v, Healthy or Progressing Failed %v", all.falseReady, all.missedReady, all.falseFailed)
			for _, r := range []rate{all.falseReady, all.missedReady, all.falseFailed} {
				if r.of == 0 || r.wrong*10 > r.of {
					t.Errorf("%v wrong, want at most 10%%", r)
				}
			}
		})
	}
}
