package etl

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 3 * time.Second
	// repeatAfter is how long a failure goes unlogged after one of its kind.
	repeatAfter = 30 * time.Second
)

// A backoff gives pauses that double, with jitter. Its zero value starts afresh.
type backoff struct{ pause time.Duration }

func (b *backoff) next() time.Duration {
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	return b.pause/2 + rand.N(b.pause/2)
}

// A muffler keeps a repeated failure from flooding the log.
type muffler struct {
	mu    sync.Mutex
	kinds map[string]muffled
}

type muffled struct {
	logged  time.Time
	repeats int
}

// admit reports whether to log a failure of this kind now, and how many went unlogged.
func (m *muffler) admit(kind string, now time.Time) (repeats int, log bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kinds == nil {
		m.kinds = map[string]muffled{}
	}
	last := m.kinds[kind]
	if now.Sub(last.logged) < repeatAfter {
		m.kinds[kind] = muffled{last.logged, last.repeats + 1}
		return 0, false
	}
	m.kinds[kind] = muffled{logged: now}
	return last.repeats, true
}

// warn logs a failure of some activity, unless one like it was logged lately.
func (s *service) warn(activity string, err error) {
	repeats, log := s.muffler.admit(activity+pg.Code(err), time.Now())
	if log && repeats > 0 {
		s.log.Warn(activity, "error", err, "repeats", repeats)
	} else if log {
		s.log.Warn(activity, "error", err)
	}
}

// retrying notes a failure that will be tried again.
func (s *service) retrying(activity string, err error) {
	err = pg.ExplainTimeout(s.pool, err)
	s.warn(activity, err)
	s.monitor.retried(err)
	if pg.Code(err) == pg.ReadOnly {
		s.pool.Reset() // The connections lead to a former primary.
	}
}

// passing reports whether err ends without anyone's help.
func passing(err error) bool {
	_, held := errors.AsType[*txsink.Hold](err)
	return !held && (errors.Is(err, record.ErrPassing) || pg.Passing(err))
}

// asReject returns the rejection that err is, or nil.
func asReject(err error) *record.Reject {
	reject, _ := errors.AsType[*record.Reject](err)
	return reject
}
