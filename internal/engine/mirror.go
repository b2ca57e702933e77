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

// startMirror copies stored offsets to Kafka, for lag tools. One goroutine makes every commit, so
// they never arrive out of order. flush makes a last one, and waits for it, but not for ever.
func (s *service) startMirror() (flush func()) {
	if !*s.Kafka.MirrorOffsets {
		return func() {}
	}
	last, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		mirrored, refreshed := map[offsets.Partition]int64{}, time.Now()
		for isLast, failed := false, false; !isLast; {
			if !failed {
				select {
				case <-s.monitor.changed:
				case <-time.After(mirrorRefresh):
				case <-last:
				}
			}
			select {
			case <-time.After(mirrorInterval):
			case <-last:
				isLast = true
			}
			if time.Since(refreshed) > mirrorRefresh {
				mirrored, refreshed = nil, time.Now()
			}
			owned := s.monitor.ownedOffsets()
			failed = !s.mirror(owned, mirrored)
			if !failed {
				mirrored = owned
			}
		}
	}()
	return func() {
		close(last)
		select {
		case <-done:
		case <-time.After(2 * time.Second):
		}
	}
}

// mirror commits the offsets that have moved, and reports whether Kafka has them all.
func (s *service) mirror(owned, mirrored map[offsets.Partition]int64) bool {
	moved := maps.Clone(owned)
	maps.DeleteFunc(moved, func(partition offsets.Partition, offset int64) bool {
		known, found := mirrored[partition]
		return found && known == offset
	})
	err := s.Cluster.Mirror(moved)
	if err != nil {
		s.monitor.metrics.mirrorFailures.Inc()
	}
	if err != nil && !errors.Is(err, kafka.ErrRebalancing) {
		s.warn("mirroring offsets to Kafka, which only lag tools read", err)
	}
	return err == nil
}
