package engine

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
)

// showGaps counts the tables that have gaps, and logs each as it gets one.
func (s *service) showGaps(ctx context.Context) (err error) {
	var gaps []offsets.Gap
	// The tables of an instance that stands by are not the group's.
	if !s.standsBy.Load() {
		if gaps, err = s.Gaps(ctx); err != nil {
			return err
		}
	}
	for _, gap := range gaps {
		if !slices.Contains(s.gapped, gap.Table) {
			s.log.Warn("a table has a gap", "table", gap.Table, "cause", session.DescribeGap(gap))
		}
	}
	s.gapped = list.Map(gaps, func(gap offsets.Gap) string { return gap.Table })
	s.monitor.setGaps(gaps)
	return nil
}
