package engine

import (
	"errors"
	"maps"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
)

const (
	mirrorInterval = 500 * time.Millisecond
	// mirrorRefresh commits idle partitions again, since Kafka forgets old commits.
	mirrorRefresh = time.Hour
)

// A mirror copies stored offsets to Kafka, for lag tools. One goroutine makes
// every commit, so they never arrive out of order.
type mirror struct {
	last, done chan struct{}
}

func (s *service) startMirror() *mirror {
	m := &mirror{last: make(chan struct{}), done: make(chan struct{})}
	if !*s.Kafka.MirrorOffsets {
		close(m.done)
		return m
	}
	go func() {
		defer close(m.done)
		mirrored, refreshed := map[offsets.Partition]int64{}, time.Now()
		for isLast := false; !isLast; {
			select {
			case <-time.After(mirrorInterval):
			case <-m.last:
				isLast = true
			}
			if time.Since(refreshed) > mirrorRefresh {
				mirrored, refreshed = nil, time.Now()
			}
			owned := s.monitor.ownedOffsets()
			moved := maps.Clone(owned)
			maps.DeleteFunc(moved, func(partition offsets.Partition, offset int64) bool {
				known, found := mirrored[partition]
				return found && known == offset
			})
			if len(moved) == 0 {
				mirrored = owned
			} else if err := s.Cluster.Mirror(moved); err == nil {
				mirrored = owned
			} else if s.monitor.metrics.mirrorFailures.Inc(); !errors.Is(err, kafka.ErrRebalancing) {
				s.warn("mirroring offsets to Kafka, which only lag tools read", err)
			}
		}
	}()
	return m
}

// flush makes a last commit, and waits for it, but not for ever.
func (m *mirror) flush(patience time.Duration) {
	close(m.last)
	select {
	case <-m.done:
	case <-time.After(patience):
	}
}
