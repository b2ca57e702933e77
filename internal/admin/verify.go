package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/internal/replay"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/migrations"
)

// Verify replays the group's records into scratch tables, and compares the named tables, or else all, with those.
// It works beside a running service, and changes nothing of it. Its progress goes to the logger.
func (a *Admin) Verify(ctx context.Context, tables ...string) (replay.Report, error) {
	s, err := a.openReplay(ctx)
	if errors.Is(err, errLacksCode) {
		return replay.Report{Verdict: replay.Partial, Tables: []replay.Table{}, Unchecked: []string{"any table, since " + err.Error()}}, nil
	}
	if err != nil {
		return replay.Report{}, err
	}
	defer s.Close()
	return replay.Verify(ctx, s, tables)
}

// Rebuild makes a table equal to its replay, in place and in one transaction, as far as the records in Kafka
// determine it. It works beside a running service, which waits only while the rows that differ are written.
// A refusal comes with the plan that was refused, if it got that far.
func (a *Admin) Rebuild(ctx context.Context, table string, options replay.RebuildOptions) (replay.Plan, error) {
	s, err := a.openReplay(ctx)
	if err != nil {
		return replay.Plan{}, err
	}
	defer s.Close()
	return replay.Rebuild(ctx, s, table, options)
}

var errLacksCode = session.WrongSetup(errors.New("the group runs a Go transform or hook, which a replay from here would leave out; " +
	"call Pipeline.Verify or Pipeline.Rebuild in the program that has it"))

func (a *Admin) openReplay(ctx context.Context) (*session.Session, error) {
	s, err := a.pipeline.Open()
	if err != nil {
		return nil, err
	}
	if err := checkReplay(ctx, s); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func checkReplay(ctx context.Context, s *session.Session) error {
	if err := s.Ping(ctx); err != nil {
		return err
	}
	if err := migrations.Check(ctx, s.Pool, s.Schema); err != nil {
		return session.WrongSetup(err)
	}
	stored, err := s.Store.Pipeline(ctx)
	if err != nil {
		return err
	}
	if stored.GoCode && !s.RunsGoCode() {
		return errLacksCode
	}
	states, err := s.Store.States(ctx)
	if err == nil && len(states) == 0 {
		err = session.WrongSetup(fmt.Errorf("group %s has no offsets, so there is nothing to replay; correct its name, or run it first", s.Group))
	}
	return err
}
