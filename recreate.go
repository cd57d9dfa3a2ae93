package settle

import (
	"context"
	"fmt"
	"strings"

	"github.com/settle/settle/internal/retry"
	"github.com/settle/settle/internal/tree"
)

// replacement returns the wanted object, with the present values of the fields that are left to others.
func (a *application[T]) replacement() tree.Map {
	body := a.intent.Want
	for _, path := range a.intent.Leave {
		if value := tree.Get(a.stored, path...); value != nil {
			body = tree.With(body, path, value)
		}
	}
	return body
}

func (a *application[T]) notReplaceable(fields []tree.Path, cause error) error {
	return fmt.Errorf("%s cannot be changed, and nothing was deleted since the replacement would be refused: %w",
		strings.Join(names(fields), ", "), cause)
}

// replace deletes the stored object and creates the wanted one, which has passed its probe.
func (a *application[T]) replace(ctx context.Context) (Result[T], error) {
	body := a.replacement()
	a.uid = a.object.GetUID()
	if err := a.remove(ctx); err != nil && !isGone(err) {
		return Result[T]{}, fmt.Errorf("delete it to recreate it: %w", err)
	}
	if a.dryRun {
		if fresh := a.defaulted(ctx, body); fresh != nil {
			body = tree.With(tree.Content(fresh), tree.Path{"metadata", "generateName"}, nil)
		}
		obj, err := decode[T](tree.With(body, tree.Path{"metadata", "name"}, a.key.Name))
		return Result[T]{Object: obj, Outcome: Recreated}, err
	}
	if err := a.awaitGone(ctx); err != nil {
		return Result[T]{}, fmt.Errorf("deleted it, but could not create it again: %w", err)
	}
	// The old object is gone, so neither a cancellation nor a passing fault may stop this now.
	ctx, cancel := bounded(context.WithoutCancel(ctx))
	defer cancel()
	a.uid, a.retryOn, a.backoff = "", retry.Transient, nil
	result, err := a.persist(ctx, func(bool) (Result[T], error) {
		reply, err := a.send(ctx, body, false)
		if err != nil {
			return Result[T]{}, err
		}
		return a.result(reply, nil)
	})
	if err != nil {
		return result, fmt.Errorf("deleted it, but could not create it again: %w", err)
	}
	result.Outcome = Recreated
	return result, nil
}
