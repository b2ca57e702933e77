package admin

import (
	"context"
	"errors"

	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
)

// A GapPlan is what accepting a gap does, or would do.
type GapPlan struct {
	offsets.Gap
	Executed bool `json:"executed"`
}

// AcceptGap lets a table do without the records that it has missed. Without execute it only plans.
func (a Console) AcceptGap(ctx context.Context, table string, execute bool) (plan GapPlan, err error) {
	s := a.openStore()
	defer s.Close()
	if err := s.Ping(ctx); err != nil {
		return plan, err
	}
	if plan.Gap, err = s.FindGap(ctx, table); err != nil || !execute {
		return plan, err
	}
	if err := s.Migrate(ctx); err != nil {
		return plan, session.WrongSetup(err)
	}
	err = s.AcceptGap(ctx, plan.Gap)
	plan.Executed = err == nil
	return plan, err
}

// gaps only warns, since a run does a table with a gap no further harm.
func (c *checker) gaps(ctx context.Context) error {
	gaps, err := c.Gaps(ctx)
	for _, gap := range gaps {
		err = errors.Join(err, warning{errors.New("a gap: " + session.DescribeGap(gap))})
	}
	return err
}
