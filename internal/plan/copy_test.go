package plan_test

import (
	"errors"
	"io"
	"testing"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
)

// When a connection is lost in mid-COPY, pgx returns and leaves its goroutine to read on.
func TestRowsThatWereLentAreNotReadOnceThePlannerHasMovedOn(t *testing.T) {
	var orders workload
	target := orders.bind(t)
	targets, rows := []*relation.Target{target}, orders.rows(t, target)
	planner := plan.New("lockstep_moved_rows")
	planner.Begin(targets, plan.AtOnce)
	for i := range rows {
		planner.Add(i, rows[i:i+1])
	}

	var kept io.Reader
	must(t, planner.Steps()[0].LendRows(func(rows io.Reader) error {
		kept = rows
		_, err := io.ReadFull(rows, make([]byte, 1024))
		return err
	}))
	planner.Begin(targets, plan.AtOnce)
	if err := discard(kept); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("reading on gave %v, want %v", err, io.ErrClosedPipe)
	}
}

func discard(rows io.Reader) error {
	_, err := io.Copy(io.Discard, rows)
	return err
}
