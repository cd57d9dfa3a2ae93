package diagnose

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/track"
)

// subject is what an event is about.
type subject struct{ kind, name string }

// event is what is kept of an Event.
type event struct {
	about subject
	// uid tells the subject from an earlier one of that name, and part names its container.
	uid             types.UID
	part            string
	reason, message string
	count           int
	last            time.Time
	// version orders the events of one second.
	version string
}

// eventLog is a mirror of some events of a namespace.
type eventLog struct {
	*reading
	doctor *Doctor
	choice fields.Selector
	events map[subject]map[string]event
	// askers are the objects whose verdicts depend on the events of each subject.
	askers map[subject]sets.Set[types.UID]
}

func (d *Doctor) watchEvents(w *ward, field, value string) *eventLog {
	l := &eventLog{doctor: d, choice: fields.OneTermEqualSelector(field, value), askers: map[subject]sets.Set[types.UID]{}}
	src := track.Selected(d.client.CoreV1().Events(w.namespace), metav1.ListOptions{FieldSelector: l.choice.String()})
	l.reading = d.watch(d.ctx, w.names("events"), src, l)
	return l
}

func (l *eventLog) clear() { l.events = map[subject]map[string]event{} }

func (l *eventLog) put(obj track.Object, deleted bool) {
	e := obj.(*corev1.Event)
	if !l.choice.Matches(fields.Set{"type": e.Type, "reason": e.Reason}) { // fakes ignore field selectors
		return
	}
	about := subject{e.InvolvedObject.Kind, e.InvolvedObject.Name}
	l.doctor.touch(l.askers[about].UnsortedList()...)
	if deleted {
		delete(l.events[about], e.Name)
		return
	}
	// The older and the newer API record repeats in different fields.
	series := cmp.Or(e.Series, &corev1.EventSeries{})
	if l.events[about] == nil {
		l.events[about] = map[string]event{}
	}
	l.events[about][e.Name] = event{
		about: about, uid: e.InvolvedObject.UID, part: e.InvolvedObject.FieldPath, reason: e.Reason, message: e.Message,
		count:   int(max(1, e.Count, series.Count)),
		last:    kinds.LastSeen(e),
		version: e.ResourceVersion,
	}
}

// about returns the events of a subject, the newest first, and lets p know of
// later ones. Without a uid, any subject of that name counts.
func (l *eventLog) about(p *patient, s subject, uid types.UID) (found []event) {
	if l == nil {
		return nil
	}
	if l.askers[s] == nil {
		l.askers[s] = sets.New[types.UID]()
	}
	l.askers[s].Insert(p.uid)
	for _, e := range l.events[s] {
		if uid == "" || e.uid == "" || e.uid == uid {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, newestFirst)
	return found
}

func (l *eventLog) aboutPatient(p *patient) []event {
	return l.about(p, subject{p.kind.Kind, p.obj.GetName()}, p.uid)
}

func (l *eventLog) aboutPod(p *patient, pod *corev1.Pod) []event {
	return l.about(p, subject{"Pod", pod.Name}, pod.UID)
}

func newestFirst(a, b event) int {
	return cmp.Or(b.last.Compare(a.last), cmp.Compare(len(b.version), len(a.version)), cmp.Compare(b.version, a.version))
}

// latestOfEach keeps the first event of each reason.
func latestOfEach(events []event) []event {
	seen := sets.New[string]()
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool {
		defer seen.Insert(e.reason)
		return seen.Has(e.reason)
	})
}
