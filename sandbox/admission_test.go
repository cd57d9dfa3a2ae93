package sandbox_test

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/settle/settle/internal/testenv"
)

// guard puts a webhook before the ConfigMaps of env's namespace that have a label.
func guard(t *testing.T, env *testenv.Env, client admissionv1.WebhookClientConfig) {
	t.Helper()
	must(env.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: named(env.Namespace),
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "guard.example.com", ClientConfig: client, AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"guard": env.Namespace}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	}, create))(t)
}

// untilAdmission waits until a guarded create fails with refusal, or succeeds if that is empty.
func untilAdmission(t *testing.T, env *testenv.Env, refusal string) {
	t.Helper()
	guarded := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "guarded", Labels: map[string]string{"guard": env.Namespace}}}
	testenv.Eventually(t, "the answer "+refusal, func() bool {
		_, err := env.Client.CoreV1().ConfigMaps(env.Namespace).Create(t.Context(), guarded, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if refusal == "" {
			return err == nil
		}
		return err != nil && strings.Contains(err.Error(), refusal)
	})
}

func TestWebhookOnLoopbackIsCalled(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review reviewv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &reviewv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "not today"}}
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	defer server.Close()
	guard(t, env, admissionv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	})
	untilAdmission(t, env, "not today")
}

func TestWebhookIsSkippedWhileItsSimulatedPodIsReady(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	must(env.Client.CoreV1().Services(env.Namespace).Create(t.Context(), newService("app"), create))(t)
	guard(t, env, admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: env.Namespace, Name: "app"}})
	untilAdmission(t, env, "no container runs behind a Service")
	s := run(t, env, newPod(""))
	untilAdmission(t, env, "")
	s.patch(`{"metadata":{"annotations":{"` + fate + `":"never-ready"}}}`)
	untilAdmission(t, env, "failed calling webhook")
}

func TestMutatingAdmissionPolicyIsServed(t *testing.T) {
	t.Parallel()
	if release := testenv.Cluster().Version(); version.MustParseGeneric(release).Minor() < 32 {
		t.Skipf("Kubernetes %s has no MutatingAdmissionPolicy", release)
	}
	lists, _ := testenv.New(t).Client.Discovery().ServerPreferredResources()
	if !slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
		return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == "MutatingAdmissionPolicy" })
	}) {
		t.Error("discovery does not list it")
	}
}
