package track_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/settle/settle/internal/track"
)

// These tests are about minutes of silence or failure, so they run on a simulated clock.

type watchFunc func(metav1.ListOptions) (watch.Interface, error)

func (f watchFunc) Watch(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	return f(opts)
}

func at(version string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "x", UID: "u", ResourceVersion: version}}
}

// yielding is a watch that falls silent after its events.
func yielding(events ...watch.Event) watch.Interface {
	results := make(chan watch.Event, len(events))
	for _, event := range events {
		results <- event
	}
	return watch.NewProxyWatcher(results)
}

func untilVersion9(t *testing.T, getErr error, watcher watchFunc) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	source := track.Named("x", func(context.Context) (*corev1.ConfigMap, error) { return at("5"), getErr }, watcher)
	return track.Follow(ctx, source, "", track.Handler{
		Listed: func([]track.Object) bool { return false },
		Changed: func(obj track.Object, _ bool) bool {
			if track.Older(obj, at("5")) {
				t.Errorf("went back to version %s", obj.GetResourceVersion())
			}
			return obj.GetResourceVersion() == "9"
		},
	})
}

func TestWatchesResumeFromWhatWasLastSeen(t *testing.T) {
	expired := watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("").ErrStatus}
	modified := func(version string) watch.Event { return watch.Event{Type: watch.Modified, Object: at(version)} }
	for name, tc := range map[string]struct {
		watches [][]watch.Event
		from    []string
	}{
		"stalled": {[][]watch.Event{nil, {{Type: watch.Bookmark, Object: at("7")}}, {modified("9")}}, []string{"5", "5", "7"}},
		"expired": {[][]watch.Event{{expired}, {modified("3"), modified("9")}}, []string{"5", "0"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var from []string
			err := untilVersion9(t, nil, func(opts metav1.ListOptions) (watch.Interface, error) {
				from = append(from, opts.ResourceVersion)
				return yielding(tc.watches[len(from)-1]...), nil
			})
			if err != nil || !slices.Equal(from, tc.from) {
				t.Errorf("%s: got %v after watches from %v, want %v", name, err, from, tc.from)
			}
		})
	}
}

func TestOnlyAServerThatHasAnsweredIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, start := apierrors.NewServiceUnavailable("down"), time.Now()
		if err := untilVersion9(t, down, nil); !errors.Is(err, down) || time.Since(start) > 5*time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		watches := 0
		err := untilVersion9(t, nil, func(metav1.ListOptions) (watch.Interface, error) { watches++; return nil, down })
		if !errors.Is(err, context.DeadlineExceeded) || watches > 2*3600+10 {
			t.Errorf("got %v after %d watches in an hour", err, watches)
		}
	})
}

func TestAFirstWatchThatMeetsARestartIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := apierrors.NewForbidden(corev1.Resource("configmaps"), "x", errors.New("no role is known yet"))
		for first, want := range map[error]error{refusal: refusal, fmt.Errorf("%w - error from a previous attempt: EOF", refusal): nil} {
			watches := 0
			err := untilVersion9(t, nil, func(metav1.ListOptions) (watch.Interface, error) {
				if watches++; watches == 1 {
					return nil, first
				}
				return yielding(watch.Event{Type: watch.Modified, Object: at("9")}), nil
			})
			if !errors.Is(err, want) {
				t.Errorf("after %q: got %v, want %v", first, err, want)
			}
		}
	})
}
