package txsink

import (
	"context"
	"errors"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/rollup"
)

// beginRollups has the next plan answer with what the roll-ups need. An attempt without spans is always rolled back.
func (w *Writer) beginRollups(ctx context.Context, a *attempt) error {
	watches, err := w.rollups.Begin(ctx, len(a.spans) > 0)
	if err != nil && !pg.Passing(err) {
		w.stopSpans(hold.Errorf(hold.Setup, "%w", err), func(*span) bool { return true })
		return errSpansStopped
	}
	w.planner.SetWatches(watches)
	return err
}

// blameRollups sorts a failure to keep the roll-ups. A row for which an expression fails is
// its record's fault. What the result refuses is a total, so is the operator's.
func blameRollups(err error) error {
	failure, isRollups := errors.AsType[*rollup.Error](err)
	if !isRollups {
		return blame(err, nil)
	}
	if !failure.OfRow && !pg.Passing(err) {
		cause := hold.Errorf(hold.Database, "%w; the partition goes on by itself once that table takes the totals", err)
		return &refusal{hold: cause, particular: true}
	}
	err = blame(failure.Err, nil)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.reject != nil {
		refused.reject.Place = "roll-up " + failure.Rollup.String()
	}
	return err
}

// Trials returns what the last [Writer.Try] would have done to the roll-ups.
func (w *Writer) Trials() []rollup.Trial { return w.rollups.Trials }
