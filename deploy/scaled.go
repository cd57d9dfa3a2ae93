package deploy

import (
	"context"
	"maps"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/track"
	"github.com/settle/settle/internal/tree"
)

var replicas = tree.Path{"spec", "replicas"}

// scaler is an autoscaler. Unless it scales to zero, it is off while its target has no replicas.
type scaler struct{ toZero bool }

// findScaled finds the targets of autoscalers: those among the objects, and those of others.
func (r *run) findScaled(ctx context.Context, p *plan) error {
	p.scaled = map[settle.ID]scaler{}
	target := func(namespace, apiVersion, kind, name string, toZero bool) {
		p.scaled[settle.ID{Group: schema.FromAPIVersionAndKind(apiVersion, kind).Group, Kind: kind, Namespace: namespace, Name: name}] = scaler{toZero}
	}
	scalable := map[string]bool{}
	for _, s := range p.steps {
		if ref := tree.At[tree.Map](s.intent.Want, "spec", "scaleTargetRef"); s.is(kinds.Autoscaler) {
			target(s.id.Namespace, tree.At[string](ref, "apiVersion"), tree.At[string](ref, "kind"), tree.At[string](ref, "name"), tree.Get(s.intent.Want, "spec", "minReplicas") == int64(0))
		}
		// A workload that has just dropped its replicas would be reset to one.
		if info := kinds.Of(s.id.GroupKind()); s.id.Namespace != "" && (info.Tier == kinds.Workloads && !info.RunsOnce || tree.Get(s.intent.Want, replicas...) != nil) {
			scalable[s.id.Namespace] = true
		}
	}
	namespaces := slices.Collect(maps.Keys(scalable))
	found := make([][]track.Object, len(namespaces))
	err := r.cluster.Each(ctx, len(namespaces), func(ctx context.Context, i int) error {
		return r.cluster.Try(ctx, func(ctx context.Context) (err error) {
			found[i], _, err = track.List(ctx, r.cluster.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespaces[i]), metav1.ListOptions{})
			if apierrors.IsForbidden(err) {
				r.report.warn("there is no permission to list the autoscalers in namespace %s, so replicas are applied as written", namespaces[i])
				return nil
			}
			return err
		})
	})
	for _, obj := range slices.Concat(found...) {
		hpa := obj.(*autoscalingv1.HorizontalPodAutoscaler)
		id := settle.ID{Group: kinds.Autoscaler.Group, Kind: kinds.Autoscaler.Kind, Namespace: hpa.Namespace, Name: hpa.Name}
		_, member := r.record.Members[id]
		// A member is about to get the target above, or to be pruned.
		if ref := hpa.Spec.ScaleTargetRef; p.byID[id] == nil && (!member || r.NoPrune || r.NoWait) {
			// An autoscaler with an owner, as under KEDA, leaves zero to that owner.
			toZero := ptr.Deref(hpa.Spec.MinReplicas, 1) == 0 || len(hpa.OwnerReferences) > 0
			target(hpa.Namespace, ref.APIVersion, ref.Kind, ref.Name, toZero)
		}
	}
	return r.cluster.Explain(ctx, err)
}
