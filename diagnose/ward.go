package diagnose

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// grace is how long an object may be unready before anything is watched for it.
const grace = time.Second

// ward holds the watches that the patients of a namespace share. Each is nil
// until it is needed.
type ward struct {
	namespace string
	// waiting are the unready patients that have not been admitted.
	waiting sets.Set[*patient]
	// due says that a timer will look at them.
	due bool

	warnings *eventLog
	// deferrals are the events that say that a claim waits for its first consumer.
	deferrals *eventLog
	consumers *consumers
}

func (d *Doctor) ward(namespace string) *ward {
	// Events about objects without a namespace go to the default one.
	namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	if d.wards[namespace] == nil {
		d.wards[namespace] = &ward{namespace: namespace, waiting: sets.New[*patient]()}
	}
	return d.wards[namespace]
}

// names gives a resource's name for [Doctor.Blind].
func (w *ward) names(resource string) string { return resource + " in namespace " + w.namespace }

// follow sees to it that an unready patient is admitted.
func (d *Doctor) follow(p *patient) {
	if !p.unreadySince.IsZero() {
		return
	}
	p.unreadySince = time.Now()
	p.ward.waiting.Insert(p)
	if !p.ward.due {
		d.admitWhenDue(p.ward)
	}
}

// admitWhenDue admits all who wait once the grace of any has ended, so that
// a run of many objects starts new watches at most once in that time.
func (d *Doctor) admitWhenDue(w *ward) {
	w.due = false
	var longest time.Duration
	for p := range w.waiting {
		longest = max(longest, time.Since(p.unreadySince))
	}
	switch {
	case longest >= grace:
		d.admit(w)
	case len(w.waiting) > 0:
		w.due = true
		d.after(grace-longest, func() { d.admitWhenDue(w) })
	}
}

// admit starts to watch the events and pods of the patients that wait.
func (d *Doctor) admit(w *ward) {
	if len(w.waiting) == 0 {
		return
	}
	if w.warnings == nil {
		w.warnings = d.watchEvents(w, "type", "Warning")
	}
	var withPods []*patient
	for p := range w.waiting {
		p.admitted = true
		d.touch(p.uid)
		if p.workload != nil && p.workload.selector != nil {
			withPods = append(withPods, p)
		}
	}
	clear(w.waiting)
	for _, g := range groupBySelector(withPods) {
		d.startFeed(w, g)
	}
}

// discharge stops following p.
func (d *Doctor) discharge(p *patient) {
	p.ward.waiting.Delete(p)
	if p.feed != nil {
		p.feed.leave(p)
	}
	p.unreadySince, p.finalSince, p.admitted, p.feed = time.Time{}, time.Time{}, false, nil
	d.setComingUp(p.uid, false)
}
