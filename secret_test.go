package settle_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle"
)

func TestErrorsHoldNoSecretValue(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{
		"a number":         `data: {pin: 90210417}`,
		"a list":           `data: {pin: [hunter2]}`,
		"a list of maps":   `data: [{pin: hunter2}]`,
		"text for a map":   `stringData: hunter2`,
		"a map":            `stringData: {pin: {inner: hunter2}}`,
		"not base64":       `data: {pin: "hunter2 <\"x\">"}`,
		"beside a mistake": `stringData: {pin: "hunter2\n<\"x\">"}, immutable: maybe`,
		"not JSON":         `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2}`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			want := l.parse(`{apiVersion: v1, kind: Secret, ` + named + `, ` + fields + `}`)
			client := l.clientOf(want)
			change := func(obj *object) error {
				for _, key := range []string{"data", "stringData", "type", "immutable"} {
					if value, found := want.Object[key]; found {
						obj.Object[key] = value
					}
				}
				return nil
			}
			hides := func(_ settle.Result[*object], err error) {
				t.Helper()
				failsWith(t, err, nil, "Secret")
				text := err.Error()
				if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
					text += fmt.Sprint(refusal.Status())
				}
				for _, value := range []string{"hunter2", "90210417", "0210417e", "swordfish"} {
					if strings.Contains(text, value) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value))[:8]) {
						t.Errorf("%s shows in: %s", value, text)
					}
				}
			}
			hides(client.Apply(t.Context(), want))
			hides(client.CreateOrPatch(t.Context(), want, change))

			stale := l.createObject(`{apiVersion: v1, kind: Secret, ` + named + `, stringData: {old: swordfish}}`)
			unstructured.RemoveNestedField(stale.Object, "data") // as from a cache that keeps no values
			byName := &object{}
			byName.SetNamespace(l.Namespace)
			byName.SetName("x")
			hides(client.Apply(t.Context(), want))
			hides(client.Update(t.Context(), byName, change))
			hides(client.Update(t.Context(), stale, change))
		})
	}
}
