package testenv_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Tests that assert "no writes" pass for nothing if the Wire is deaf.
func TestWireSeesOnlyItsOwnClientsWrites(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	maps, theirs := env.Client.CoreV1().ConfigMaps(env.Namespace), env.Other.CoreV1().ConfigMaps(env.Namespace)
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
	env.Wire.Before(testenv.Request.Write, func() {
		if _, err := theirs.Create(t.Context(), settings, metav1.CreateOptions{}); err != nil {
			t.Error(err)
		}
	})
	if _, err := maps.Create(t.Context(), settings, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		t.Fatal(err)
	}
	if _, err := maps.Create(t.Context(), settings, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		t.Errorf("got %v, want to have lost the race", err)
	}
	if all, writes := env.Wire.Requests(), env.Wire.Writes(); len(all) != 2 || len(writes) != 1 {
		t.Errorf("recorded %v, want a dry run and a write", all)
	}
}

func TestAsLimitsAUserToOneNamespace(t *testing.T) {
	t.Parallel()
	env := testenv.New(t).As(t, "edit")
	if _, err := env.Client.CoreV1().Secrets(env.Namespace).List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Error(err)
	}
	if _, err := env.Client.CoreV1().Secrets("default").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("got %v, want Forbidden", err)
	}
}
