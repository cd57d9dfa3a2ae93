package deploy

import (
	"context"
	"maps"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/tree"
)

var replicas = tree.Path{"spec", "replicas"}

// findScaled finds the targets of autoscalers: those among the objects, and those of others.
func (r *run) findScaled(ctx context.Context, p *plan) error {
	p.scaled = map[settle.ID]bool{}
	target := func(namespace, apiVersion, kind, name string) {
		p.scaled[settle.ID{Group: schema.FromAPIVersionAndKind(apiVersion, kind).Group, Kind: kind, Namespace: namespace, Name: name}] = true
	}
	scalable := map[string]bool{}
	for _, s := range p.steps {
		if ref := tree.At[tree.Map](s.intent.Want, "spec", "scaleTargetRef"); s.is(kinds.Autoscaler) {
			target(s.id.Namespace, tree.At[string](ref, "apiVersion"), tree.At[string](ref, "kind"), tree.At[string](ref, "name"))
		}
		// A workload that has just dropped its replicas would be reset to one.
		if info := kinds.Of(s.id.GroupKind()); s.id.Namespace != "" && (info.Tier == kinds.Workloads && !info.RunsOnce || tree.Get(s.intent.Want, replicas...) != nil) {
			scalable[s.id.Namespace] = true
		}
	}
	namespaces := slices.Collect(maps.Keys(scalable))
	found := make([][]autoscalingv1.HorizontalPodAutoscaler, len(namespaces))
	err := r.cluster.Each(ctx, len(namespaces), func(ctx context.Context, i int) error {
		return r.cluster.Try(ctx, func(ctx context.Context) error {
			list, err := r.cluster.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespaces[i]).List(ctx, metav1.ListOptions{})
			if apierrors.IsForbidden(err) {
				r.report.warn("there is no permission to list the autoscalers in namespace %s, so replicas are applied as written", namespaces[i])
				return nil
			} else if err == nil {
				found[i] = list.Items
			}
			return err
		})
	})
	for _, hpa := range slices.Concat(found...) {
		id := settle.ID{Group: kinds.Autoscaler.Group, Kind: kinds.Autoscaler.Kind, Namespace: hpa.Namespace, Name: hpa.Name}
		_, member := r.record.Members[id]
		// A member is about to get the target above, or to be pruned.
		if ref := hpa.Spec.ScaleTargetRef; p.byID[id] == nil && (!member || r.NoPrune || r.NoWait) {
			target(hpa.Namespace, ref.APIVersion, ref.Kind, ref.Name)
		}
	}
	return r.cluster.Explain(ctx, err)
}
