package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/settle/settle/bench/internal/results"
	"github.com/settle/settle/bench/internal/site"
	"github.com/settle/settle/bench/internal/workload"
)

// A trial is one tool's steps in one namespace.
type trial struct {
	site                  *site.Site
	tool                  tool
	objects               int
	namespace, kubeconfig string
}

// step runs a step on a quiet control plane, and checks that the tool told the truth.
func (b *bench) step(ctx context.Context, t trial, step string) (u usage, requests int, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s, %s: %w", t.tool.name, step, err)
		}
	}()
	j := job{
		Workload:  workload.Workload{Objects: t.objects, Changed: step == results.OneImage},
		chart:     filepath.Join(b.scratch, fmt.Sprint("chart-", t.objects)),
		namespace: t.namespace,
	}
	if err := j.write(); err != nil {
		return u, 0, err
	}
	before, err := t.site.Requests(ctx)
	if err != nil {
		return u, 0, err
	}
	if err := t.site.AwaitQuiet(ctx); err != nil {
		return u, 0, err
	}
	if u, err = b.meter(ctx, t.kubeconfig, t.tool.command(t.tool.path, j)...); err != nil {
		return u, 0, err
	}
	if err := j.Verify(ctx, t.site.Admin, t.namespace); err != nil {
		return u, 0, fmt.Errorf("it reported success, but %w", err)
	}
	after, err := t.site.Requests(ctx)
	return u, after - before, err
}
