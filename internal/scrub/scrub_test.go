package scrub_test

import (
	"encoding/base64"
	"flag"
	"fmt"
	"strings"
	"testing"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"github.com/settle/settle/internal/scrub"
	"github.com/settle/settle/internal/tree"
)

func TestMain(m *testing.M) {
	// These are defaults, which the command line overrides.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "3000")
	m.Run()
}

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"dial [::1]:80: größe":     "dial [::1]:80: größe",
		"\x1b[31mred\x1b[0m\nnext": "red next",
		"\x1b]0;title\x07text":     "text",
		"  ::error::x":             ": :error::x",
		"a ##vso[task.complete]":   "a # #vso[task.complete]",
	} {
		if got := scrub.Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNoMixOfPiecesSurvivesLine(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b", "\x1b[0m", "\u009b", "\x9b", "\u202e", "\x00", "\r", "\n", " ", ":", "::", "#", "##", "[", "]", "vso", "section_", "start:", "a"})
	rapid.Check(t, func(t *rapid.T) {
		got := scrub.Line(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""))
		if strings.ContainsFunc(got, unicode.IsControl) || strings.HasPrefix(strings.TrimSpace(got), "::") {
			t.Fatalf("got %q", got)
		}
		for _, bad := range []string{"\u202e", "##[", "##vso[", "section_start:"} {
			if strings.Contains(got, bad) {
				t.Fatalf("got %q", got)
			}
		}
	})
}

func TestValuesAreHiddenInEveryForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := "XYZW" + rapid.StringMatching(`[A-Z0-9"\\ ]{0,8}(\nXYZW)?`).Draw(t, "value")
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		var s scrub.Secrets
		s.Add(rapid.SampledFrom([]tree.Map{
			{"data": tree.Map{"key": encoded}}, {"stringData": tree.Map{"key": value}}, {"data": []any{tree.Map{"key": value}}},
		}).Draw(t, "secret"))
		got := s.Hide(fmt.Sprintf("plain %s quoted %q encoded %s", value, value, encoded))
		if strings.Contains(got, "XYZW") || strings.Contains(got, encoded) || !strings.Contains(got, "quoted") {
			t.Fatalf("got %q", got)
		}
	})
}

func TestARefusalKeepsItsStatusAndLosesTheQuotedObject(t *testing.T) {
	refusal := apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{
		field.Invalid(field.NewPath("patch"), `{"data":{"unseen":"c3dvcmRmaXNo"}}`, "cannot unmarshal"),
	})
	got := scrub.Refusal(refusal, tree.Map{})
	if text := fmt.Sprintf("%v %#v", got, got); !apierrors.IsInvalid(got) || strings.Contains(text, "c3dv") || !strings.Contains(text, "cannot unmarshal") {
		t.Errorf("got %s", text)
	}
}
