package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
)

// repeatAfter is how long a failure goes unlogged after one of its kind.
const repeatAfter = 30 * time.Second

// A logLimit keeps a repeated failure from flooding the log.
type logLimit struct {
	mu    sync.Mutex
	kinds map[string]logged
}

type logged struct {
	at      time.Time
	repeats int
}

// admit reports whether to log a failure of this kind now, and how many went unlogged.
func (l *logLimit) admit(kind string, now time.Time) (repeats int, log bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kinds == nil {
		l.kinds = map[string]logged{}
	}
	last := l.kinds[kind]
	if now.Sub(last.at) < repeatAfter {
		l.kinds[kind] = logged{last.at, last.repeats + 1}
		return 0, false
	}
	l.kinds[kind] = logged{at: now}
	return last.repeats, true
}

// warn logs a failure of some activity, unless one like it was logged lately.
func (s *service) warn(activity string, err error) {
	repeats, log := s.logLimit.admit(activity+pg.Code(err), time.Now())
	if log && repeats > 0 {
		s.log.Warn(activity, "error", err, "repeats", repeats)
	} else if log {
		s.log.Warn(activity, "error", err)
	}
}

// retrying notes a failure that will be tried again.
func (s *service) retrying(activity string, err error) { s.failed(activity, err, false) }

// failed is retrying. If open is set, the caller tells the monitor once the activity has succeeded.
func (s *service) failed(activity string, err error, open bool) {
	if err = pg.ExplainTimeout(s.Pool, err); isDatabases(err) {
		err = pg.Plain(err, s.LoginRemedy())
	}
	s.warn(activity, err)
	s.monitor.retried(activity, err, open)
	if pg.Code(err) == pg.ReadOnly {
		s.Pool.Reset() // The connections lead to a former primary.
	}
}

// blame returns what holds a partition that has met err. That is nil if err is nil, or passing, which it notes.
func (s *service) blame(activity string, name offsets.Partition, err error) *hold.Error {
	if err != nil && !session.Passing(err) {
		return session.HoldOf(name, err)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		s.retrying(activity, err)
	}
	return nil
}
