package diagnose

import (
	"context"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/track"
)

// absentClass matches how the volume controller says that a StorageClass is missing.
var absentClass = regexp.MustCompile(`storageclass\.storage\.k8s\.io "([^"]+)" not found`)

// bindingOf returns the facts about a pending claim. Those not read yet keep it from being ready.
func (d *Doctor) bindingOf(p *patient) (facts health.Facts) {
	c := d.classOf(p)
	switch w := p.ward; {
	case c == nil:
	case c.refused:
		if w.deferrals == nil {
			w.deferrals = d.watchEvents(w, "reason", "WaitForFirstConsumer")
		}
		facts.WaitForFirstConsumer = len(w.deferrals.aboutPatient(p)) > 0
	default:
		facts.WaitForFirstConsumer = c.deferred
	}
	facts.HasConsumer = facts.WaitForFirstConsumer && d.hasConsumer(p)
	return facts
}

// class is a mirror of one StorageClass.
type class struct {
	*reading
	doctor *Doctor
	// stop ends the watch, which is only for a class that does not exist yet.
	stop             context.CancelFunc
	exists, deferred bool
}

// classOf returns the class of a claim, or nil if it names none.
func (d *Doctor) classOf(p *patient) *class {
	name := className(p)
	if name == "" {
		return nil
	}
	c := d.classes[name]
	if c == nil {
		ctx, stop := context.WithCancel(d.ctx)
		api := d.client.StorageV1().StorageClasses()
		get := func(ctx context.Context) (*storagev1.StorageClass, error) {
			return api.Get(ctx, name, metav1.GetOptions{})
		}
		c = &class{doctor: d, stop: stop}
		c.reading = d.watch(ctx, "", track.Named(name, get, api), c)
		d.classes[name] = c
	}
	c.readers.Insert(p.uid)
	return c
}

func className(p *patient) string {
	claim := as[corev1.PersistentVolumeClaim](p.obj)
	if legacy, ok := p.obj.GetAnnotations()[corev1.BetaStorageClassAnnotation]; ok || claim == nil || claim.Spec.StorageClassName == nil {
		return legacy
	}
	return *claim.Spec.StorageClassName
}

func (c *class) clear() {}

func (c *class) put(obj track.Object, _ bool) {
	mode := obj.(*storagev1.StorageClass).VolumeBindingMode
	c.exists, c.deferred = true, mode != nil && *mode == storagev1.VolumeBindingWaitForFirstConsumer
	c.doctor.report(c.reading)
	c.stop()
}

// consumers is a mirror of the claims that the pending pods of a namespace use.
// No other pod matters, since none starts before its claims are bound.
type consumers struct {
	*reading
	doctor *Doctor
	pods   map[string]sets.Set[types.UID]
	// claims holds the UID of each claim that has been asked about.
	claims map[string]types.UID
}

func (d *Doctor) hasConsumer(p *patient) bool {
	w := p.ward
	if w.consumers == nil {
		w.consumers = &consumers{doctor: d, claims: map[string]types.UID{}}
		src := track.Selected(d.client.CoreV1().Pods(w.namespace), metav1.ListOptions{FieldSelector: "status.phase=Pending"})
		w.consumers.reading = d.watch(d.ctx, w.names("pods"), src, w.consumers)
	}
	c := w.consumers
	c.readers.Insert(p.uid)
	c.claims[p.obj.GetName()] = p.uid
	return !c.known && !c.refused || len(c.pods[p.obj.GetName()]) > 0
}

func (c *consumers) clear() { c.pods = map[string]sets.Set[types.UID]{} }

func (c *consumers) put(obj track.Object, deleted bool) {
	for _, claim := range claimsOf(obj.(*corev1.Pod)) {
		if c.pods[claim] == nil {
			c.pods[claim] = sets.New[types.UID]()
		}
		if c.pods[claim].Insert(obj.GetUID()); deleted {
			c.pods[claim].Delete(obj.GetUID())
		}
		c.doctor.touch(c.claims[claim])
	}
}

func claimsOf(pod *corev1.Pod) (names []string) {
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			names = append(names, pod.Name+"-"+v.Name)
		}
	}
	return names
}

// claimFindings finds why nothing provisions a claim.
func (d *Doctor) claimFindings(p *patient) []finding {
	if p.kind.GroupKind() != kinds.Claim || !p.need.Binding {
		return nil
	}
	switch c := d.classOf(p); {
	case c == nil && p.admitted:
		return []finding{{reason: reasonNoClass, message: fmt.Sprintf("claim %q has no StorageClass, and no volume matches it", p.obj.GetName())}}
	case c != nil && c.known && !c.exists:
		return []finding{noClass(p.obj.GetName(), className(p))}
	}
	return nil
}

func noClass(claim, class string) finding {
	return finding{reason: reasonNoClass, topic: class, message: fmt.Sprintf("StorageClass %q of claim %q does not exist", class, claim)}
}

// provisioning reads a claim's ProvisioningFailed event.
func provisioning(e event) finding {
	if match := absentClass.FindStringSubmatch(e.message); match != nil {
		return noClass(e.about.name, match[1])
	}
	return finding{reason: reasonProvisioning, message: detail(fmt.Sprintf("claim %q gets no volume", e.about.name), e.message)}
}
