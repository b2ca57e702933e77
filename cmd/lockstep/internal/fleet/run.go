package fleet

import (
	"context"
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep/lockstep/etl"
)

// A run is one start of a spec's pipeline. Its methods take nil for none, and belong to the member's loop.
type run struct {
	Spec
	pipeline *etl.Pipeline
	metrics  *prometheus.Registry
	// ended brings the result. stop waits for it, and is nil once it has been called.
	ended chan error
	stop  func()
}

func (m *member) start(ctx context.Context, spec Spec) (*run, error) {
	if spec.Err != nil {
		return nil, spec.Err
	}
	r := &run{Spec: spec, metrics: prometheus.NewRegistry(), ended: make(chan error, 1)}
	config := spec.Config
	config.Logger, config.Metrics = m.log, prometheus.WrapRegistererWith(m.labels(), r.metrics)
	pool, release, poolErr := m.fleet.pools.get(config)
	var err error
	if r.pipeline, err = etl.New(pool, config); err != nil || poolErr != nil {
		release()
		return nil, spec.File.Locate(errors.Join(poolErr, err))
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { r.ended <- spec.File.Locate(r.pipeline.Run(ctx)) })
	r.stop = func() {
		cancel()
		running.Wait()
		release()
	}
	return r, nil
}

func (m *member) labels() prometheus.Labels {
	if m.fleet.Alone {
		return nil
	}
	return prometheus.Labels{"pipeline": m.name}
}

func (r *run) runs() bool { return r != nil && r.stop != nil }

// started reports whether it has passed the start's checks.
func (r *run) started() bool { return r.runs() && r.pipeline.Snapshot().Running }

func (r *run) result() <-chan error {
	if !r.runs() {
		return nil
	}
	return r.ended
}

func (r *run) end() {
	if r.runs() {
		r.stop()
		r.stop = nil
	}
}
