package fleet

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/list"
)

// A View is what a member is doing.
type View struct {
	// Name is the file's, without its folder and extension. Path is absolute, or "" if flags gave the configuration.
	Name, Path string
	// Pipeline and Group are those of the run that counts, or of the last one. Pipeline is nil if there has been none.
	Pipeline *etl.Pipeline
	Group    string
	// BatchInterval is 0 unless that run's configuration sets it.
	BatchInterval time.Duration
	// Problem says why the file, as it stands, is not what runs. It is "" if it is.
	Problem string
}

// Snapshot returns the pipeline's state, which is that of no run if it has had none.
func (v View) Snapshot() etl.Snapshot {
	if v.Pipeline == nil {
		return etl.Snapshot{Partitions: []etl.PartitionStatus{}}
	}
	return v.Pipeline.Snapshot()
}

// Views returns those of the members, by name.
func (f *Fleet) Views() []View { return list.Map(f.sorted(), (*member).view) }

func (m *member) view() View {
	m.mu.Lock()
	defer m.mu.Unlock()
	view := View{Name: m.name}
	if m.live == nil || m.live.File != nil {
		view.Path, _ = filepath.Abs(m.path) // It fails only without a working folder, where no file can be read.
	}
	if m.live != nil {
		view.Pipeline, view.Group = m.live.pipeline, m.live.Config.Group
		view.BatchInterval = *cmp.Or(m.live.Config.Batch.Interval, new(time.Duration))
	}
	if m.problem != nil {
		view.Problem = m.problem.Error()
	} else if m.successor != nil {
		if trouble := m.successor.pipeline.Snapshot().Trouble; trouble != "" {
			view.Problem = "the changed file cannot start yet: " + trouble
		}
	}
	return view
}

// Snapshot returns the counts and the partitions of all the pipelines, as if they were one.
func (f *Fleet) Snapshot() (all etl.Snapshot) {
	all.Running = true
	for _, view := range f.Views() {
		one := view.Snapshot()
		all.Running = all.Running && (one.Running || len(one.Partitions) > 0 || view.Problem != "")
		all.Counts, all.Partitions = all.Counts.Plus(one.Counts), append(all.Partitions, one.Partitions...)
	}
	return all
}

// Gather implements [prometheus.Gatherer].
func (f *Fleet) Gather() ([]*dto.MetricFamily, error) {
	own := prometheus.NewRegistry()
	all := prometheus.Gatherers{own}
	for _, m := range f.sorted() {
		refused := prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "lockstep_file_refused", Help: "1 while the file, as it was last read, is not what runs.", ConstLabels: m.labels(),
		})
		own.MustRegister(refused)
		if m.view().Problem != "" {
			refused.Set(1)
		}
		m.mu.Lock()
		if m.live != nil {
			all = append(all, m.live.metrics)
		}
		m.mu.Unlock()
	}
	return all.Gather()
}
