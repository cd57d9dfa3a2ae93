package deploy_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/internal/tree"
)

// webhook returns a configuration that sends the site's objects of one resource to a server on loopback.
// The server answers with a JSON patch, if that is not empty, or with an error if up says that it is down.
func (s site) webhook(resource, patch string, up func() bool) doc {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || !up() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if patch != "" && review.Request.Operation == admissionv1.Create {
			review.Response.Patch, review.Response.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	s.t.Cleanup(server.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return parse(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: %[1]s.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [%[4]s]}]
`, s.Namespace, server.URL, authority, resource)
}

// awaitAdmission waits until a dry run of creating d has the result that done looks for.
func (s site) awaitAdmission(d doc, done func(doc, error) bool) {
	s.t.Helper()
	testenv.Eventually(s.t, "the webhook to take effect", func() bool {
		obj, err := s.api(d).Create(s.t.Context(), s.read(d)[0].Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return done(nil, err)
		}
		return done(obj.Object, nil)
	})
}

func always() bool { return true }

func TestObjectsWaitForAWebhookThatIsNotServingYet(t *testing.T) {
	s := newSite(t)
	var up atomic.Bool
	config := s.webhook("widgets", "", up.Load)
	// The Job gives the server time to learn of the webhook.
	done := s.start(t.Context(), s.widget("w").wave("1"), s.definition(false), config, job("pause").fate("slow=2s"))
	s.awaitEvent("failed calling webhook")
	up.Store(true)
	s.check((<-done).err)
	s.holds(s.widget("w"))
}

func TestADeployCanRepairTheWebhookThatBlocksIt(t *testing.T) {
	s := newSite(t)
	down, settings := s.webhook("configmaps", "", func() bool { return false }), configMap("settings", "1")
	s.apply(down, settings)
	s.awaitAdmission(configMap("probe", "1"), func(_ doc, err error) bool { return err != nil })
	settings = configMap("settings", "2")
	s.refuses([]doc{down, settings}, "failed calling webhook")
	s.apply(s.webhook("configmaps", "", always), settings)
	s.holds(settings)
}

func TestWhatAdmissionChangesIsNeitherDriftNorAnImmutableChange(t *testing.T) {
	s := newSite(t)
	s.create("test", s.webhook("jobs", `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/job:1"},
		{"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"operator": "Exists"}]}]`, always))
	work := job("work").fate("run-forever").annotate("settle.dev/wait", "false")
	s.awaitAdmission(work, func(d doc, _ error) bool { return tree.Maps(d, "spec", "template", "spec", "tolerations") != nil })
	s.apply(work)
	uid := s.live(work).uid()
	s.rests(work)
	s.row(s.apply(work.label("team", "a")).Objects, work, settle.Updated)
	s.rests(work.label("team", "a"))
	if s.live(work).uid() != uid {
		t.Error("the Job was recreated")
	}
}
