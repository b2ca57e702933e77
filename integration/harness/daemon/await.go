package daemon

import (
	"context"
	"time"
)

// Patience bounds every wait. It is long because only a failure uses it up.
const Patience = 90 * time.Second

// Await polls check until it returns nil. Once ctx or Patience ends, it returns
// the last error that check gave of its own accord.
func Await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var last error
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}
