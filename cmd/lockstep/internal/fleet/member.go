package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/setting"
)

const (
	// restartPause follows a failure that is not the configuration's.
	restartPause = 5 * time.Second
	// startGlance is how often a successor is asked whether it has passed its checks.
	startGlance = 20 * time.Millisecond
)

// A member runs one file's pipeline. A changed file starts beside the running one, as a new
// instance does in a rollout, and that stops only once its successor has passed the start's checks.
type member struct {
	fleet *Fleet
	name  string
	log   *slog.Logger
	stop  context.CancelFunc
	// wanted has the latest spec, until the loop takes it.
	wanted chan Spec

	// mu guards what follows, which only the loop writes.
	mu   sync.Mutex
	path string
	// live is the run that counts, or the last that did. successor is to replace it.
	live, successor *run
	// problem is why the file, as it stands, is not what runs.
	problem error
	// idle is set while nothing runs, or will, before the file is read again.
	idle bool
}

func (f *Fleet) newMember(ctx context.Context, spec Spec, delay time.Duration, running *sync.WaitGroup) *member {
	m := &member{fleet: f, name: spec.Name, path: spec.Path, log: f.Logger, wanted: make(chan Spec, 1)}
	if !f.Alone {
		m.log = m.log.With("pipeline", m.name)
	}
	ctx, m.stop = context.WithCancel(ctx)
	running.Go(func() {
		select {
		case <-time.After(delay):
			m.loop(ctx)
		case <-ctx.Done():
		}
	})
	return m
}

// want replaces any spec that the loop has not taken yet.
func (m *member) want(spec Spec) {
	select {
	case <-m.wanted:
	default:
	}
	m.wanted <- spec
}

func (m *member) loop(ctx context.Context) {
	var restart <-chan time.Time
	for {
		var glance <-chan time.Time
		if m.successor != nil {
			glance = time.After(startGlance)
		}
		select {
		case spec := <-m.wanted:
			m.follow(ctx, spec)
		case <-restart:
			if !m.live.runs() {
				m.follow(ctx, m.live.Spec)
			}
		case <-glance:
			if m.successor.started() {
				m.handOver()
			}
		case err := <-m.successor.result():
			m.successor.end()
			m.set(func() { m.successor = nil })
			m.refuse(err)
		case err := <-m.live.result():
			restart = m.liveEnded(ctx, err)
		case <-ctx.Done():
			m.successor.end()
			m.live.end()
			return
		}
	}
}

// follow makes what runs match a spec.
func (m *member) follow(ctx context.Context, spec Spec) {
	m.successor.end()
	m.set(func() { m.successor, m.path = nil, spec.Path })
	if m.live.runs() && spec.sameAs(m.live.Spec) {
		m.set(func() { m.problem = nil })
		return
	}
	next, err := m.start(ctx, spec)
	switch {
	case err != nil:
		m.refuse(err)
	case m.live.started():
		m.log.Info("the file has changed; its pipeline is replaced once the start's checks pass")
		m.set(func() { m.successor, m.problem = next, nil })
	default:
		m.live.end()
		m.set(func() { m.live, m.problem, m.idle = next, nil, false })
	}
}

func (m *member) handOver() {
	former := m.live
	m.set(func() { m.live, m.successor = m.successor, nil })
	former.end()
	m.log.Info("reloaded")
}

// refuse notes why a spec does not run.
func (m *member) refuse(err error) {
	if !m.live.runs() {
		m.rest(err)
		return
	}
	m.set(func() { m.problem = err })
	m.log.Error("the file is refused, so its pipeline runs on as it was", "error", err)
}

// liveEnded returns when to start again, if at all.
func (m *member) liveEnded(ctx context.Context, err error) (restart <-chan time.Time) {
	_, isSetting := errors.AsType[*setting.Error](err)
	m.live.end()
	switch {
	case ctx.Err() != nil:
	case m.successor != nil:
		m.handOver()
	case m.fleet.Alone || m.fleet.Finite || isSetting || errors.Is(err, etl.ErrSetup):
		m.rest(err)
	default:
		m.set(func() { m.problem = err })
		m.log.Error("the pipeline has failed, and starts again shortly", "error", err)
		return time.After(restartPause)
	}
	return nil
}

// rest leaves the member with nothing to run.
func (m *member) rest(err error) {
	m.set(func() { m.problem, m.idle = err, true })
	if err != nil && !m.fleet.Alone && !m.fleet.Finite {
		m.log.Error("the pipeline does not run; mend the cause, and send SIGHUP", "error", err)
	}
	select {
	case m.fleet.ended <- struct{}{}:
	default:
	}
}

func (m *member) set(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *member) outcome() (ended bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.idle && len(m.wanted) == 0, m.problem
}

func (m *member) liveSpec() (spec Spec, runs bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.live == nil || m.idle {
		return Spec{}, false
	}
	return m.live.Spec, true
}
