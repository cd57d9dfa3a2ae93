package main

import (
	"slices"
	"testing"

	"github.com/settle/settle/bench/internal/results"
)

func TestOnlyStepsThatCanDecideARatioAreRepeated(t *testing.T) {
	var first results.Set
	for tool, times := range map[string][]float64{results.Settle: {99, 99, 99}, "flux": {10, 10, 10}, "helm": {30, 30, 11}, "kubectl": {30, 30, 30}} {
		for i, step := range results.Steps {
			first.Add(results.Key{Tool: tool, Case: step}, results.Sample{results.Seconds: times[i]})
		}
	}
	for tool, want := range map[string][]string{
		results.Settle: results.Steps,
		"flux":         results.Steps,
		"helm":         {results.OneImage},
		"kubectl":      nil,
		"not yet run":  results.Steps,
	} {
		if got := contested(first, results.Key{Tool: tool}); !slices.Equal(got, want) {
			t.Errorf("%s repeats %q, want %q", tool, got, want)
		}
	}
}
