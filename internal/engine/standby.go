package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/offsetstore"
)

// An instance stands by while a newer one has other tables, since those would miss what it read. It learns
// that a moment late, but whoever claims a row notes its tables there, so no gap goes unrecorded.

// followNewest has the instance stand by, or go back to work.
func (s *service) followNewest(ctx context.Context) error {
	newest, err := s.Store.Newest(ctx)
	if err != nil {
		return err
	}
	s.adopting.Lock()
	defer s.adopting.Unlock()
	switch {
	case newest.Supersedes(&s.lease):
		return s.standBy(ctx, newest)
	case !s.standsBy.Load():
		return nil
	case s.Kafka.Assignment == source.Group:
		s.Revoked(slices.Collect(maps.Keys(s.adopted)), false)
		if err := s.join(); err != nil {
			return err
		}
	}
	s.standsBy.Store(false)
	s.log.Info("no newer instance has other tables any more")
	return nil
}

// standBy gives up every partition, and keeps asking for all as a standby does, so that they show a hold if the newest dies.
func (s *service) standBy(ctx context.Context, newest offsetstore.Newest) error {
	partitions := slices.Collect(maps.Keys(s.adopted))
	if !s.standsBy.Swap(true) {
		s.Revoked(partitions, false)
		s.log.Warn("standing by: a newer instance has other tables", "instance", newest.Instance)
	}
	if s.joined != nil {
		if err := s.Cluster.Leave(); err != nil {
			return fmt.Errorf("leaving Kafka group %s: %w", s.Kafka.GroupID, err)
		}
		s.joined = nil
	}
	// Each time, since the group's last revoke may come late.
	s.deal(partitions, offsetstore.DisplaceNone)
	return s.Store.Release(ctx, s.Sink.Owner, nil)
}

// mayClaim denies the claims of an instance that must stand by, and holds them if it waits in vain.
func (s *service) mayClaim(ctx context.Context, claims []*claim) bool {
	newest, err := s.Store.Newest(ctx)
	if err == nil && !newest.Supersedes(&s.lease) {
		return true
	}
	if cause := newest.Hold(); cause != nil {
		err = cause
	}
	if err != nil {
		s.fail("claiming partitions", err, claims...)
	}
	return false
}
