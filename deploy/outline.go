package deploy

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/manifest"
)

// Deployer deploys sets to one cluster. It is safe for concurrent use.
type Deployer struct{ opts Options }

// New returns a Deployer, and sends no request. Concurrency takes the place of config's rate limit.
func New(config *rest.Config, opts Options) (*Deployer, error) { return &Deployer{opts.withDefaults()}, nil }

// Objects turns typed or unstructured objects into what a [Deployer] takes.
func Objects(objs ...runtime.Object) ([]manifest.Object, error) { return nil, errors.ErrUnsupported }

// Apply deploys objects as the set of that name. With no name, there is no record, lock, prune or rollback.
func (d *Deployer) Apply(ctx context.Context, name string, objects []manifest.Object) (*Result, error) {
	return &Result{}, errors.ErrUnsupported
}

// Plan tells what Apply would do. It only reads and makes dry runs.
func (d *Deployer) Plan(ctx context.Context, name string, objects []manifest.Object) (*Result, error) {
	return &Result{}, errors.ErrUnsupported
}

// Rollback deploys an earlier revision of a set as a new one. Revision 0 means the latest good one before the present.
func (d *Deployer) Rollback(ctx context.Context, name string, revision int) (*Result, error) {
	return &Result{}, errors.ErrUnsupported
}

// Delete deletes a set's objects, data apart, and its record. An absent set is success, with a warning.
func (d *Deployer) Delete(ctx context.Context, name string) (*Result, error) {
	return &Result{}, errors.ErrUnsupported
}

// Revision is one version of a set.
type Revision struct {
	Number int       `json:"revision"`
	Time   time.Time `json:"time"`
	// Status is Pending, Applied (but not seen to be ready), Ready, Failed or RolledBack.
	Status string `json:"status"`
	// Objects is how many it has.
	Objects int `json:"objects"`
	// By is the holder of the lock.
	By string `json:"by,omitempty"`
	// Note says what it changed, or why it failed.
	Note string `json:"note,omitempty"`
	// Current marks the revision that the cluster was last brought to.
	Current bool `json:"current,omitempty"`
}

// History returns the revisions that a set keeps, oldest first.
func (d *Deployer) History(ctx context.Context, name string) ([]Revision, error) {
	return nil, errors.ErrUnsupported
}

// Set is a set with its current revision.
type Set struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Revision
}

// List returns the sets of the Deployer's namespace, or of all.
func (d *Deployer) List(ctx context.Context, allNamespaces bool) ([]Set, error) {
	return nil, errors.ErrUnsupported
}

// Target chooses objects to look at. It is the sum of its fields.
type Target struct {
	// Set chooses the members of a set.
	Set string
	// Names chooses objects as kubectl names them, such as "deploy/web".
	Names []string
	// Objects chooses the stored versions of these.
	Objects []manifest.Object
}

// Status judges the objects as they stand now. Unless all are ready, the error is [ErrNotReady].
func (d *Deployer) Status(ctx context.Context, target Target) (*Result, error) {
	return &Result{}, errors.ErrUnsupported
}

// Goal is what a wait is for. The zero Goal is readiness.
type Goal struct{}

// ParseGoal reads "ready", "create", "delete", "condition=TYPE" or "condition=TYPE=STATUS".
func ParseGoal(text string) (Goal, error) { return Goal{}, nil }

// Wait returns once every object has reached goal, or one has failed, or the timeout has passed.
func (d *Deployer) Wait(ctx context.Context, target Target, goal Goal) (*Result, error) {
	return &Result{}, errors.ErrUnsupported
}

// Judge is [Deployer.Status] for objects as they stand in files, with no cluster.
// CRDs and StorageClasses among them count as known.
func Judge(objects []manifest.Object, opts Options) (*Result, error) {
	return &Result{}, errors.ErrUnsupported
}
