// Package cluster is a deploy's access to the server: its clients, the bound on
// requests in flight, the retries, and the reads that grow with kinds and not with objects.
package cluster

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/retry"
)

const (
	// tries bounds the attempts of Try, which pause for about a second in all.
	tries = 9
	// stall is how long one attempt of Try may take.
	stall = time.Minute
)

// Cluster is safe for concurrent use.
type Cluster struct {
	Host     string
	Typed    kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	slots      chan struct{}
	maxBackoff time.Duration
}

// New sends no request. Concurrency takes the place of config's rate limit.
func New(config *rest.Config, concurrency int, maxBackoff time.Duration) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandler, config.WarningHandlerWithContext = nil, warner{}
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Host: config.Host, slots: make(chan struct{}, concurrency), maxBackoff: maxBackoff}
	var errs [3]error
	c.Typed, errs[0] = kubernetes.NewForConfigAndClient(config, client)
	c.Dynamic, errs[1] = dynamic.NewForConfigAndClient(config, client)
	c.Metadata, errs[2] = metadata.NewForConfigAndClient(config, client)
	return c, errors.Join(errs[:]...)
}

// Each calls do for the numbers below n, several at a time, and stops at the first error.
func (c *Cluster) Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(cap(c.slots))
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Try sends request, and repeats it a few times after a passing fault. It must be safe to repeat.
func (c *Cluster) Try(ctx context.Context, request func(context.Context) error) error {
	failures := 0
	return c.Repeat(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, stall)
		defer cancel()
		return request(ctx)
	}, func(err error) bool {
		if !apierrors.IsTooManyRequests(err) {
			failures++
		}
		return retry.Transient(err) && failures < tries
	})
}

// Insist sends request, and repeats it after each passing fault until ctx ends.
func (c *Cluster) Insist(ctx context.Context, request func(context.Context) error) error {
	return c.Repeat(ctx, request, retry.Transient)
}

// Repeat sends request until it succeeds, again says no, or ctx ends. The error
// is then the last one that the server gave. A throttled request keeps its slot
// while it pauses, so that a server that says "too many" gets fewer.
func (c *Cluster) Repeat(ctx context.Context, request func(context.Context) error, again func(error) bool) error {
	pause := retry.Pause{Cap: c.maxBackoff}
	var last error
	for ctx.Err() == nil {
		select {
		case c.slots <- struct{}{}:
		case <-ctx.Done():
			continue
		}
		err := request(ctx)
		throttled := apierrors.IsTooManyRequests(err)
		if throttled {
			_ = pause.Wait(ctx, err) // the loop looks at ctx
		}
		<-c.slots
		if err == nil || ctx.Err() == nil && !again(err) {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !throttled {
			_ = pause.Wait(ctx, err)
		}
	}
	if last == nil {
		return ctx.Err()
	}
	return last
}

type warnKey struct{}

// WithWarnings passes the server's warnings about requests made under the returned context to warn.
func WithWarnings(ctx context.Context, warn func(string)) context.Context {
	return context.WithValue(ctx, warnKey{}, warn)
}

type warner struct{}

func (warner) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warn, ok := ctx.Value(warnKey{}).(func(string)); ok && text != "" {
		warn(text)
	}
}
