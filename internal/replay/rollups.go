package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// A roll-up needs no replay: its evidence is the table that it follows.

// qualified returns a name as a report spells it.
func qualified(ctx context.Context, live *session.Session, text string) (string, error) {
	written, err := sqlname.ParseName(text)
	if err != nil {
		return "", session.WrongSetup(err)
	}
	name, _, err := live.Writers(ctx, written)
	return name.String(), err
}

// splitRollups returns the roll-ups among some names, and the other names. No names stand for all.
func splitRollups(ctx context.Context, live *session.Session, names []string) (rollups []table.Rollup, others []string, _ error) {
	if len(names) == 0 || len(live.Rollups) == 0 {
		return live.Rollups, names, nil
	}
	var known []string
	for _, spec := range live.Rollups {
		name, err := qualified(ctx, live, spec.Name)
		if err != nil {
			return nil, nil, err
		}
		known = append(known, name)
	}
	for _, text := range names {
		name, err := qualified(ctx, live, text)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.Index(known, name); i >= 0 {
			rollups = append(rollups, live.Rollups[i])
		} else {
			others = append(others, text)
		}
	}
	return rollups, others, nil
}

func compareRollup(ctx context.Context, live *session.Session, spec table.Rollup) (Table, error) {
	name, err := qualified(ctx, live, spec.Name)
	if err != nil {
		return Table{}, err
	}
	live.Logger.Info("comparing", "table", name)
	c, err := live.Sink.Rollups.Compare(ctx, spec)
	if c == nil {
		why := fmt.Sprintf("the whole table, since no run has filled it from %s as this configuration has it", spec.Of)
		return Table{Name: name, Verdict: Partial, Unchecked: []string{why}}, err
	}
	t := Table{
		Name: name, Verdict: Equal, Rows: c.Rows, Replayed: c.Groups, Key: c.Key,
		Missing: Rows(c.Missing), Extra: Rows(c.Extra), Doubled: Rows(c.Doubled), Different: Rows(c.Different),
	}
	if t.Missing.Count+t.Extra.Count+t.Doubled.Count+t.Different.Count > 0 {
		t.Verdict = Differs
		t.Notes = []string{
			fmt.Sprintf("it is compared with its GROUP BY over %s as that is now, so rows that were pruned there count too", spec.Of),
		}
	}
	return t, err
}

func rebuildRollup(ctx context.Context, live *session.Session, spec table.Rollup, options RebuildOptions) (Plan, error) {
	t, err := compareRollup(ctx, live, spec)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Table: t, Inserts: t.Missing.Count, Updates: t.Different.Count, Deletes: t.Doubled.Count, Left: t.Extra.Count}
	if t.Verdict == Partial {
		return plan, fmt.Errorf("the group does not keep the roll-up %s yet; run it with this configuration, which fills it", t.Name)
	}
	if options.DeleteExtra {
		plan.Deletes, plan.Left = plan.Deletes+plan.Left, 0
	}
	plan.Whole, plan.Replaceable = plan.Left == 0, plan.Left > 0
	if options.Execute {
		began := time.Now()
		err = live.Sink.Rollups.Refill(ctx, spec, !options.DeleteExtra)
		plan.Executed, plan.Paused = err == nil, time.Since(began)
	}
	return plan, err
}

// changeWithRollups changes a table, and its roll-ups in the same transaction. Where Kafka
// lacks records, those may count pruned rows that nothing can bring back, so they only follow.
func (r *Replay) changeWithRollups(ctx context.Context, tx pgx.Tx, c *comparison, plan *Plan) error {
	change := func() error { return r.change(ctx, tx, c, plan) }
	if !c.differs && !plan.Creates {
		return change()
	}
	if c.lost != "" && len(r.live.Rollups) > 0 {
		plan.Notes = append(plan.Notes, "its roll-ups follow these changes, but not what others did before; `lockstep verify` checks them")
	}
	return r.live.Sink.Rollups.Around(ctx, tx, c.live, c.lost == "", change)
}
