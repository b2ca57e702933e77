package web

import (
	"context"
	"sync"
	"time"
)

const (
	// readTimeout bounds one read of the database.
	readTimeout = 5 * time.Second
	// patience is how long a viewer waits for a read, before making do with the last one.
	patience = 500 * time.Millisecond
	// A read is followed by a rest of restFactor times its own length, within these bounds.
	shortestRest, longestRest = 2 * time.Second, 20 * time.Second
	restFactor                = 10
)

// A reading is what a cache last learned.
type reading[T any] struct {
	// Value is nil until a read succeeds, and outlasts those that fail.
	Value *T         `json:"value"`
	At    *time.Time `json:"read_at"`
	// Error is that of the last read, if it failed.
	Error string `json:"error,omitempty"`
}

// A cache stands between any number of viewers and the database. It reads only
// on demand, once at a time, and rests in between.
type cache[T any] struct {
	// ctx is the server's: a read serves every viewer, so none of them may cancel it.
	ctx  context.Context
	read func(context.Context) (T, error)

	mu   sync.Mutex
	last reading[T]
	// done is closed when the read in flight ends, and is nil while there is none.
	done      chan struct{}
	restUntil time.Time
}

func (c *cache[T]) get() reading[T] {
	if done := c.refresh(); done != nil {
		select {
		case <-done:
		case <-time.After(patience):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// refresh starts a read if one is due, and returns the channel of any in flight.
func (c *cache[T]) refresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done == nil && !time.Now().Before(c.restUntil) {
		c.done = make(chan struct{})
		go c.load()
	}
	return c.done
}

func (c *cache[T]) load() {
	ctx, cancel := context.WithTimeout(c.ctx, readTimeout)
	defer cancel()
	began := time.Now()
	value, err := c.read(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.last = reading[T]{Value: &value, At: &began}
	} else {
		c.last.Error = err.Error()
	}
	c.restUntil = time.Now().Add(min(max(restFactor*time.Since(began), shortestRest), longestRest))
	close(c.done)
	c.done = nil
}
