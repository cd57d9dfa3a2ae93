package settle_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
)

func TestUpdateStartsFromTheObjectInHand(t *testing.T) {
	l := newLab(t)
	cm := l.createSettings("a", "1", "b", "2")
	before := cm.DeepCopy()
	got := mapIs(t, settle.Updated)(l.maps().Update(t.Context(), cm, set("a", "3")))
	equal(t, "patch", l.Wire.Writes()[0].Body, `{"data":{"a":"3"},"metadata":{"resourceVersion":"`+cm.ResourceVersion+`"}}`)
	l.sent("PATCH")
	equal(t, "result", got, l.storedSettings())
	equal(t, "the caller's object", cm, before)
}

func TestUpdateReadsAnObjectWithoutAVersion(t *testing.T) {
	l := newLab(t)
	_, err := l.maps().Update(t.Context(), l.settings(), increment)
	equal(t, "is NotFound", apierrors.IsNotFound(err), true)
	l.createSettings("n", "4")
	mapIs(t, settle.Updated)(l.maps().Update(t.Context(), l.settings(), increment))
	l.sent("GET GET PATCH")
	l.hasSettings("n", "5")
}

func TestUpdateSendsNothingIfNothingChanged(t *testing.T) {
	l := newLab(t)
	maps, cm := l.maps(), l.createSettings("a", "1")
	mapIs(t, settle.Unchanged)(maps.Update(t.Context(), cm, set("a", "1"))).Data["b"] = "the result is a copy"
	equal(t, "the caller's data", cm.Data, map[string]string{"a": "1"})
	must(maps.Update(t.Context(), cm, set("b", "2")))
	mapIs(t, settle.Unchanged)(maps.Update(t.Context(), cm, set("a", "1")))
	l.sent("PATCH")
}

func TestUpdateDoesNotTrustItsOwnOldReply(t *testing.T) {
	l := newLab(t)
	maps, cm := l.maps(), l.createSettings("a", "1")
	must(maps.Update(t.Context(), cm, set("a", "2")))
	l.editSettings(`{"data":{"a":"3"}}`)
	mapIs(t, settle.Updated)(maps.Update(t.Context(), cm, set("a", "2")))
	l.hasSettings("a", "2")
}

func TestReadFirstMeansStored(t *testing.T) {
	l := newLab(t)
	cm := l.createSettings("a", "1")
	l.editSettings(`{"data":{"a":"2"}}`)
	mapIs(t, settle.Updated)(l.maps().Update(t.Context(), cm, set("a", "1"), settle.ReadFirst()))
	l.sent("GET PATCH")
	l.hasSettings("a", "1")
}

func TestUpdateRerunsItsCallbackAfterAConflict(t *testing.T) {
	l := newLab(t)
	l.Wire.Before(request.Write, func() { l.editSettings(`{"data":{"n":"10"}}`) })
	must(l.maps().Update(t.Context(), l.createSettings("n", "0"), increment))
	l.sent("PATCH GET PATCH")
	l.hasSettings("n", "11")
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	const goroutines, calls = 32, 25
	for _, tc := range []struct {
		clients       int
		createOrPatch bool
	}{{1, false}, {8, false}, {1, true}, {8, true}} {
		t.Run(fmt.Sprintf("%+v", tc), func(t *testing.T) {
			l := newLab(t)
			cm := l.settings()
			if !tc.createOrPatch {
				cm = l.createSettings()
			}
			var group sync.WaitGroup
			for range tc.clients {
				maps := l.maps()
				verb := maps.Update
				if tc.createOrPatch {
					verb = maps.CreateOrPatch
				}
				for range goroutines / tc.clients {
					group.Go(func() {
						for range calls {
							if _, err := verb(testenv.Context(t), cm, increment); err != nil {
								t.Error(err)
							}
						}
					})
				}
			}
			group.Wait()
			l.hasSettings("n", "800")
			each := float64(len(l.Wire.Requests())) / (goroutines * calls)
			if t.Logf("%.3f requests for each update", each); tc.clients == 1 && each > 1.2 {
				t.Error("want at most 1.2")
			}
		})
	}
}

// alwaysLose has somebody else write just before each write.
func (l lab) alwaysLose() {
	l.Wire.Intercept(func(r request, send sender) (*http.Response, error) {
		if r.Write() {
			l.editSettings(fmt.Sprintf(`{"data":{"theirs":"%d"}}`, len(l.Wire.Requests())))
		}
		return send()
	})
}

func TestUpdateSaysWhyItGaveUp(t *testing.T) {
	t.Run("out of steps", func(t *testing.T) {
		l := newLab(t)
		l.alwaysLose()
		_, err := l.maps().Update(t.Context(), l.createSettings(), increment, settle.Backoff(wait.Backoff{Steps: 3}))
		failsWith(t, err, nil, "update ConfigMap "+l.Namespace+"/settings", "3 attempts", "has been modified")
		equal(t, "is a conflict", apierrors.IsConflict(err), true)
		l.sent("PATCH GET PATCH GET PATCH")
	})
	t.Run("cancelled", func(t *testing.T) {
		l := newLab(t)
		l.alwaysLose()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		runs := 0
		_, err := l.maps().Update(ctx, l.createSettings(), func(cm *corev1.ConfigMap) error {
			if runs++; runs == 7 {
				cancel()
			}
			return increment(cm)
		})
		failsWith(t, err, context.Canceled, "7 attempts", "has been modified")
	})
	t.Run("throttled past the deadline", func(t *testing.T) {
		l := newLab(t)
		l.alwaysLose()
		config := rest.CopyConfig(l.Config)
		config.QPS, config.Burst = 0.001, 1
		_, err := settle.For(kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps).Update(t.Context(), l.createSettings(), increment)
		failsWith(t, err, context.DeadlineExceeded, "2 attempts", "has been modified")
	})
}

type deadlineSpy struct {
	http.RoundTripper
	left *time.Duration
}

func (s deadlineSpy) RoundTrip(r *http.Request) (*http.Response, error) {
	deadline, _ := r.Context().Deadline()
	*s.left = time.Until(deadline)
	return s.RoundTripper.RoundTrip(r)
}

func TestUpdateHasThirtySecondsWithoutADeadline(t *testing.T) {
	l := newLab(t)
	var left time.Duration
	l.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return deadlineSpy{next, &left} })
	maps := settle.For(kubernetes.NewForConfigOrDie(l.Config).CoreV1().ConfigMaps)
	if must(maps.Update(t.Context(), l.createSettings(), increment)); left < 20*time.Second || left > 30*time.Second {
		t.Errorf("the request had %s left", left)
	}
	if must(maps.Update(testenv.Context(t), l.settings(), increment)); left < time.Minute {
		t.Errorf("the request had %s left of the caller's longer deadline", left)
	}
}

func TestOtherErrorsAreRetriedOnlyOnRequest(t *testing.T) {
	l := newLab(t)
	cm := l.createSettings()
	forbid := func(sender) (*http.Response, error) { return response(http.StatusForbidden, ""), nil }
	l.once(request.Write, forbid)
	_, err := l.maps().Update(t.Context(), cm, increment)
	equal(t, "is Forbidden", apierrors.IsForbidden(err), true)
	l.sent("PATCH")

	l.once(request.Write, forbid)
	must(l.maps().Update(t.Context(), cm, increment, settle.RetryOn(apierrors.IsForbidden)))
	l.sent("PATCH GET PATCH")
	l.hasSettings("n", "1")
}

func TestUpdateRefusesBadInput(t *testing.T) {
	l := newLab(t)
	cm, mine := l.createSettings(), errors.New("mine")
	_, err := l.maps().Update(t.Context(), cm, func(*corev1.ConfigMap) error { return mine })
	failsWith(t, err, mine)
	_, err = l.maps().Update(t.Context(), cm, func(cm *corev1.ConfigMap) error { cm.Name = "b"; return nil })
	failsWith(t, err, nil, "cannot be changed")
	_, err = l.maps().Update(t.Context(), cm, func(cm *corev1.ConfigMap) error { cm.Namespace = "b"; return nil })
	failsWith(t, err, nil, "cannot be changed")
	_, err = l.maps().Update(t.Context(), cm, nil)
	failsWith(t, err, nil, "nil")
	_, err = l.maps().Update(t.Context(), nil, increment)
	failsWith(t, err, nil, "nil")
	_, err = l.maps().Update(t.Context(), &corev1.ConfigMap{}, increment)
	failsWith(t, err, nil, "no name")
	l.sent("")
}

func TestARetryNeverLandsOnANamesake(t *testing.T) {
	for name, write := range map[string]func(lab, *Widget) (settle.Result[*Widget], error){
		"Update": func(l lab, w *Widget) (settle.Result[*Widget], error) {
			return l.widgets().Update(l.t.Context(), w, grow)
		},
		"Update by name": func(l lab, _ *Widget) (settle.Result[*Widget], error) {
			return l.widgets().Update(l.t.Context(), &Widget{ObjectMeta: l.meta("w")}, grow)
		},
		"UpdateStatus": func(l lab, w *Widget) (settle.Result[*Widget], error) {
			return l.widgets().UpdateStatus(l.t.Context(), w, setStatus(1, 1))
		},
		"CreateOrPatch": func(l lab, w *Widget) (settle.Result[*Widget], error) {
			return l.widgets().CreateOrPatch(l.t.Context(), w, grow)
		},
		"Patch": func(l lab, w *Widget) (settle.Result[*Widget], error) {
			return l.widgets().Patch(l.t.Context(), w, &Widget{ObjectMeta: w.ObjectMeta})
		},
		"Apply": func(l lab, w *Widget) (settle.Result[*Widget], error) {
			return l.widgets().Apply(l.t.Context(), &Widget{ObjectMeta: w.ObjectMeta, Spec: WidgetSpec{Size: 2}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.Wire.Before(request.Write, l.replaceWidget)
			_, err := write(l, l.createWidget(`{size: 1}`))
			failsWith(t, err, settle.ErrReplaced)
			equal(t, "the namesake's size", l.storedWidget().Spec.Size, 50)
			equal(t, "the namesake's status", l.storedWidget().Status, WidgetStatus{})
		})
	}
}

func TestUpdateOfADeletedObject(t *testing.T) {
	l := newLab(t)
	cm := l.createSettings()
	l.deleteSettings()
	_, err := l.maps().Update(t.Context(), cm, increment)
	failsWith(t, err, settle.ErrDeleted)
	equal(t, "is NotFound", apierrors.IsNotFound(err), true)
}

func TestFieldsUnknownToTheGoTypeSurvive(t *testing.T) {
	l := newLab(t)
	w := l.createWidget(`{colour: red, tuning: {colour: grey}, parts: [{name: a, colour: green}, {name: b}, {name: c, colour: blue}]}`)
	l.editWidget(`{"status":{"replicas":1,"ready":1,"colour":"pink"}}`, "status")
	w = widgetIs(t, settle.Updated)(l.widgets().Update(t.Context(), w, func(w *Widget) error {
		w.Spec.Tuning.Level = 2
		w.Spec.Parts = []Part{{Name: "c", Count: 3}, {Name: "d"}, {Name: "a"}}
		return nil
	}))
	must(l.widgets().UpdateStatus(t.Context(), w, setStatus(2, 0)))
	want := l.parse(widgetWith(`{colour: red, tuning: {colour: grey, level: 2}, parts: [{name: c, count: 3, colour: blue}, {name: d}, {name: a, colour: green}]}`))
	equal(t, "spec", field(l.stored(want), "spec"), field(want, "spec"))
	equal(t, "colour of the status", field(l.stored(want), "status.colour"), "pink")
}

func TestUpdateFillsAStructThatTheServerLacks(t *testing.T) {
	l := newLab(t)
	got := widgetIs(t, settle.Updated)(l.widgets().Update(t.Context(), l.createWidget(`{parts: [{name: a}]}`), func(w *Widget) error {
		w.Spec.Tuning.Level, w.Spec.Parts[0].Count = 2, 1
		return nil
	}))
	equal(t, "level", got.Spec.Tuning.Level, 2)
}

func TestUpdateOfAListThatShrankMeanwhile(t *testing.T) {
	l := newLab(t)
	w := l.createWidget(`{parts: [{name: a}, {name: b}]}`)
	l.editWidget(`{"spec":{"parts":[{"name":"b"}]}}`)
	got := widgetIs(t, settle.Updated)(l.widgets().Update(t.Context(), w, func(w *Widget) error {
		w.Spec.Parts[len(w.Spec.Parts)-1].Count++
		return nil
	}))
	equal(t, "parts", got.Spec.Parts, []Part{{"b", 1}})
}

func TestAnInvalidUpdateKeepsItsCause(t *testing.T) {
	l := newLab(t)
	l.create(l.web(0, ""))
	_, err := l.deployments().Update(t.Context(), l.ready(), func(d *appsv1.Deployment) error {
		d.Spec.Template.Spec.Containers[0].Image = ""
		return nil
	})
	failsWith(t, err, nil, "image: Required value")
	equal(t, "is Invalid", apierrors.IsInvalid(err), true)
}

func TestACallbackMayUpdateItsOwnObject(t *testing.T) {
	l := newLab(t)
	maps, cm := l.maps(), l.createSettings()
	var once sync.Once
	must(maps.Update(t.Context(), cm, func(latest *corev1.ConfigMap) error {
		once.Do(func() { must(maps.Update(t.Context(), cm, increment)) })
		return increment(latest)
	}))
	l.hasSettings("n", "2")
}

func TestAListReorderedInHandDoesNotMisleadAnUpdate(t *testing.T) {
	l := newLab(t)
	web := l.web(1, "")
	web.Spec.Template.Spec.Containers = []corev1.Container{{Name: "proxy", Image: "proxy:1"}, {Name: "web", Image: "web:1"}}
	web = must(l.Other.AppsV1().Deployments(l.Namespace).Create(t.Context(), web, metav1.CreateOptions{}))
	web = must(l.deployments().Wait(testenv.Context(t), web))
	slices.Reverse(web.Spec.Template.Spec.Containers)
	stored := deploymentIs(t, settle.Updated)(l.deployments().Update(t.Context(), web, func(d *appsv1.Deployment) error {
		containers := d.Spec.Template.Spec.Containers
		containers[slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "web" })].Image = "web:2"
		return nil
	})).Spec.Template.Spec.Containers
	equal(t, "images", []string{stored[0].Image, stored[1].Image}, []string{"proxy:1", "web:2"})
}
