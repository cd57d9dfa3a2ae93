package diagnose_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
)

func TestReadyObjectsCostNoRequest(t *testing.T) {
	l := newLab(t)
	d := diagnose.Start(t.Context(), l.Client, diagnose.Options{}, nil)
	for _, obj := range []*object{
		l.create(deployment("web")), l.create(job("migrate", "Never", 0)), l.create(&corev1.ConfigMap{ObjectMeta: named("settings")}),
	} {
		l.awaitReady(obj)
		if v := d.Verdict(l.get(obj)); v.State != health.Ready {
			t.Errorf("got %+v", v)
		}
	}
	d.Sync(t.Context())
	if got := l.Wire.Requests(); len(got) > 0 {
		t.Errorf("sent %v", got)
	}
}

func TestThousandWorkloadsShareNarrowWatches(t *testing.T) {
	l := newLab(t)
	d := diagnose.Start(t.Context(), l.Client, diagnose.Options{}, nil)
	const workloads = 1000
	for i := range workloads {
		web := deployment(fmt.Sprint("web-", i))
		web.Namespace, web.UID = l.Namespace, types.UID(web.Name)
		d.Verdict(web)
	}
	d.Sync(testenv.Context(t))
	lists := l.Wire.Matching(func(r testenv.Request) bool { return !r.Watch() })
	t.Logf("%d lists, each followed by a watch", len(lists))
	if len(lists) > 15 {
		t.Errorf("sent %d lists", len(lists))
	}
	var selectors []labels.Selector
	for _, r := range lists {
		selector, err := labels.Parse(r.Query.Get("labelSelector"))
		must(t, err)
		switch {
		case len(r.String()) > 8000:
			t.Errorf("a URL has %d bytes", len(r.String()))
		case strings.HasSuffix(r.Path, "/events") && r.Query.Get("fieldSelector") == "type=Warning":
		case selector.Matches(labels.Set{"app": "unrelated"}) || selector.Matches(labels.Set{}):
			t.Errorf("%s reads unrelated objects", r)
		case strings.HasSuffix(r.Path, "/pods"):
			selectors = append(selectors, selector)
		}
	}
	var matches int
	for i := range workloads {
		for _, selector := range selectors {
			if selector.Matches(labels.Set{"app": fmt.Sprint("web-", i)}) {
				matches++
			}
		}
	}
	if matches != workloads {
		t.Errorf("the selectors match the pods of %d workloads, want %d", matches, workloads)
	}
}

func TestSelectorsOfAnyShapeFindTheirPods(t *testing.T) {
	r := newLab(t).start(diagnose.Options{})
	var objects []*object
	for name, term := range map[string]metav1.LabelSelectorRequirement{
		"in":     {Key: "tier", Operator: "In", Values: []string{"", "back"}},
		"not-in": {Key: "tier", Operator: "NotIn", Values: []string{"front"}},
		"not-db": {Key: "tier", Operator: "NotIn", Values: []string{"db"}},
		"exists": {Key: "tier", Operator: "Exists"},
		"absent": {Key: "canary", Operator: "DoesNotExist"},
	} {
		web := deployment(name, fate("missing-image"), func(t *corev1.PodTemplateSpec) { t.Labels["tier"] = "" })
		web.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{term}
		objects = append(objects, r.add(web))
	}
	for _, obj := range objects {
		mentions(t, r.until(obj, is(health.Failed)).Message, "example.com/"+obj.GetName())
	}
}

type counted struct {
	io.ReadCloser
	open *atomic.Int32
}

func (c counted) Close() error {
	c.open.Add(-1)
	return c.ReadCloser.Close()
}

func TestPodWatchEndsWithItsLastWorkload(t *testing.T) {
	l := newLab(t)
	var open atomic.Int32
	l.Wire.Intercept(func(r testenv.Request, send func() (*http.Response, error)) (*http.Response, error) {
		reply, err := send()
		if err == nil && r.Watch() && strings.HasSuffix(r.Path, "/pods") {
			open.Add(1)
			reply.Body = counted{reply.Body, &open}
		}
		return reply, err
	})
	r := l.start(diagnose.Options{})
	web := r.add(deployment("web", fate("never-ready")))
	r.until(web, because("ProbeFailed"))
	testenv.Eventually(t, "the watch to open", func() bool { return open.Load() > 0 })
	l.setPodFate("web", fateKey, "")
	testenv.Eventually(t, "the watch to close", func() bool { return open.Load() <= 0 })
}

func TestFailedReadsAreRepeated(t *testing.T) {
	l := newLab(t)
	var faults, logFaults atomic.Int32
	l.Wire.Intercept(func(r testenv.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if faults.Add(1) <= 20 || strings.HasSuffix(r.Path, "/log") && logFaults.Add(1) == 1 {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
		}
		return send()
	})
	r := l.start(diagnose.Options{})
	web := r.add(deployment("web", fate("crash=3")))
	r.until(web, is(health.Failed))
	hasLog(t, r.final(web), crashLog)
}

func TestLongCrashLoopOfManyPodsCostsOneLog(t *testing.T) {
	l := newLab(t)
	web := deployment("web", fate("crash"))
	web.Spec.Replicas = new(int32(5))
	r := l.start(diagnose.Options{NoFailFast: true})
	r.until(r.add(web), func(v health.Verdict) bool { return v.Reason == "CrashLoop" && restartsAtLeast(v, 5) })
	// A read that a restart overtakes is sent again for the previous run.
	if got := l.Wire.Matching(func(r testenv.Request) bool { return strings.HasSuffix(r.Path, "/log") }); len(got) > 2 {
		t.Errorf("sent %v", got)
	}
}

func restartsAtLeast(v health.Verdict, n int) bool {
	var got int
	_, _ = fmt.Sscanf(v.Message, crashMessage, &got)
	return got >= n
}
