package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/deploy/internal/cluster"
	"github.com/settle/settle/deploy/internal/lock"
	"github.com/settle/settle/deploy/internal/record"
	"github.com/settle/settle/internal/intent"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/tree"
	"github.com/settle/settle/manifest"
)

// Deployer deploys sets to one cluster. It is safe for concurrent use.
type Deployer struct {
	opts    Options
	cluster *cluster.Cluster
}

// New returns a Deployer, and sends no request. Options.Concurrency takes the place of config's rate limit.
func New(config *rest.Config, opts Options) (*Deployer, error) {
	opts = opts.withDefaults()
	if config == nil {
		return nil, refused(errors.New("the config is nil"))
	}
	if opts.Concurrency < 0 || min(opts.Timeout, opts.RollbackTimeout, opts.LeaseDuration, opts.MaxBackoff) < 0 {
		return nil, refused(errors.New("neither the concurrency nor a time can be negative"))
	}
	if faults := validation.IsDNS1123Label(opts.Namespace); faults != nil {
		return nil, refused(fmt.Errorf("%q cannot be a namespace: %s", opts.Namespace, nameRule))
	}
	c, err := cluster.New(config, opts.Concurrency, opts.MaxBackoff)
	if err != nil {
		return nil, refused(err)
	}
	return &Deployer{opts, c}, nil
}

const nameRule = "use up to 63 lower-case letters, digits and inner hyphens"

// Objects turns typed or unstructured objects into what a [Deployer] takes. A
// typed object of a custom kind needs its TypeMeta. A struct field that is zero
// is not set, and a pointer to zero is.
func Objects(objs ...runtime.Object) ([]manifest.Object, error) {
	all := make([]manifest.Object, len(objs))
	for i, obj := range objs {
		if obj == nil {
			return nil, fmt.Errorf("object %d is nil", i+1)
		}
		gvk, err := kinds.GVK(obj)
		if err == nil {
			all[i].Unstructured = &unstructured.Unstructured{}
			all[i].Object, err = intent.Of(obj, gvk)
		}
		if err != nil {
			return nil, fmt.Errorf("object %d: %w", i+1, err)
		}
	}
	return all, nil
}

// run is one call of a Deployer's method.
type run struct {
	Options
	cluster *cluster.Cluster
	catalog *cluster.Catalog
	report  *reporter
	// store has no Name if the objects form no set. The record is then empty.
	store  record.Store
	record *record.Record
	lock   *lock.Lock
	// revision is the number of the one that this run began.
	revision int
	// wrote says that the run may have changed something.
	wrote bool
	// deadline ends the present part of the run, which was allowed that much time.
	deadline time.Time
	allowed  time.Duration
}

// allow starts the clock anew.
func (r *run) allow(d time.Duration) { r.deadline, r.allowed = time.Now().Add(d), d }

func (r *run) timed(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, r.deadline)
}

// run does what all methods have in common, and returns the result whatever the error.
func (d *Deployer) run(ctx context.Context, name string, do func(context.Context, *run) error) (*Result, error) {
	r := &run{
		Options: d.opts, cluster: d.cluster, catalog: d.cluster.Catalog(), report: newReporter(d.opts.Progress),
		store: record.Store{Cluster: d.cluster, Set: record.Set{Namespace: d.opts.Namespace, Name: name}},
	}
	r.allow(r.Timeout)
	var err error
	if name != "" && validation.IsDNS1123Label(name) != nil {
		err = refused(fmt.Errorf("%q cannot be the name of a set: %s", name, nameRule))
	} else {
		err = do(cluster.WithWarnings(ctx, r.report.serverWarning), r)
		r.unlock(ctx)
	}
	result := r.report.result()
	if r.named() {
		result.Set, result.Namespace, result.Revision = name, r.Namespace, r.revision
		if r.revision == 0 && r.record != nil && r.record.Current() != nil {
			result.Revision = r.record.Current().Number
		}
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, ErrRollbackFailed) {
		err = fmt.Errorf("interrupted: %w", ctx.Err())
	}
	return result, printable(err)
}

func (r *run) named() bool { return r.store.Name != "" }

// setID is the value of the members' label, and empty if there is no set.
func (r *run) setID() string {
	if !r.named() {
		return ""
	}
	return r.store.ID()
}

// selector selects the set's members.
func (r *run) selector() string {
	if !r.named() {
		return ""
	}
	return record.PartOfLabel + "=" + r.setID()
}

// load brings the record up to date.
func (r *run) load(ctx context.Context) error {
	if !r.named() {
		r.record = &record.Record{}
		return nil
	}
	loaded, err := r.store.Load(ctx, r.record)
	if err == nil {
		r.record = loaded
	}
	return err
}

// loadExisting is load for the methods that need a set to be there.
func (r *run) loadExisting(ctx context.Context) error {
	if !r.named() {
		return errors.New("the set has no name")
	}
	if err := r.contact(ctx); err != nil {
		return err
	}
	err := r.load(ctx)
	if err == nil && len(r.record.Revisions) == 0 {
		err = fmt.Errorf("%w: %s in namespace %s", ErrNoSet, r.store.Name, r.Namespace)
	}
	return err
}

// contact finds out within seconds whether there is a cluster.
func (r *run) contact(ctx context.Context) error {
	_, _, err := r.catalog.Find(ctx, kinds.Namespace.WithVersion("v1"))
	return err
}

func wrap(content tree.Map) *unstructured.Unstructured {
	if content == nil {
		return nil
	}
	return &unstructured.Unstructured{Object: maps.Clone(content)}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
