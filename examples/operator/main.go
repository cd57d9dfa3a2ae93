// Operator is a small controller-runtime operator built on settle. For each
// Database it keeps a StatefulSet, a Service and a Secret, and reports their
// readiness. While nothing changes, it sends no request.
//
// To run it against the cluster in your kubeconfig:
//
//	settle apply -f examples/operator/crd.yaml
//	go run ./examples/operator &
//	settle apply -f examples/operator/database.yaml
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle"
	"github.com/settle/settle/ctrl"
)

func main() {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(signals.SetupSignalHandler(), config.GetConfigOrDie(), logChange); err != nil {
		slog.Error("the operator stopped", "error", err)
		os.Exit(1)
	}
}

func logChange(ctx context.Context, op settle.Operation) {
	if op.Outcome != "" && op.Outcome != settle.Unchanged {
		log.FromContext(ctx).Info(string(op.Outcome), "object", op.ID.String(), "requests", op.Requests)
	}
}

func run(ctx context.Context, config *rest.Config, report func(context.Context, settle.Operation)) error {
	scheme, err := newScheme()
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metricsserver.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	r, err := newReconciler(mgr, settle.FieldManager("database-operator"), settle.Observe(report))
	if err != nil {
		return err
	}
	err = builder.ControllerManagedBy(mgr).For(&Database{}).
		Owns(&corev1.Secret{}).Owns(&corev1.Service{}).Owns(&appsv1.StatefulSet{}).Complete(r)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newReconciler(mgr manager.Manager, opts ...settle.Option) (*reconciler, error) {
	r := &reconciler{scheme: mgr.GetScheme()}
	var errs [4]error
	r.databases, errs[0] = ctrl.FromManager(mgr, &Database{}, opts...)
	r.secrets, errs[1] = ctrl.FromManager(mgr, &corev1.Secret{}, opts...)
	r.services, errs[2] = ctrl.FromManager(mgr, &corev1.Service{}, opts...)
	r.sets, errs[3] = ctrl.FromManager(mgr, &appsv1.StatefulSet{}, opts...)
	return r, errors.Join(errs[:]...)
}
