package retry

import "context"

// Within gives up on a call that takes no context when ctx ends. The call then runs on unheeded.
func Within[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		var none T // result may yet be written
		return none, ctx.Err()
	}
}
