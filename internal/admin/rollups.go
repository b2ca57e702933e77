package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/internal/session"
)

func (c *checker) rollups(ctx context.Context) (string, error) {
	set, err := c.CheckRollups(ctx, c.targets)
	if err != nil {
		return "", err
	}
	definitions, _ := rollup.Parse(c.Rollups) // They are resolved.
	var names []string
	var faults []error
	for i, d := range definitions {
		at := slices.IndexFunc(set.Rollups, func(r *rollup.Rollup) bool { return r.Index == i })
		if at < 0 {
			names = append(names, fmt.Sprintf("%s (unchecked until %s is created)", d.Name, d.Of))
		} else {
			names, faults = append(names, fmt.Sprintf("%s of %s", d.Name, d.Of)), append(faults, c.adviseIndex(ctx, set.Rollups[at]))
		}
		if d.Create && (at < 0 || !set.Rollups[at].Exists()) {
			faults = append(faults, rollup.At(i, c.mayCreateIn(ctx, d.Name.Schema, "table "+d.Name.String()), "create"))
		}
	}
	if c.version > 0 {
		faults = append(faults, c.mayCreateIn(ctx, c.Schema, "the tables in which roll-ups keep their totals"))
	}
	return strings.Join(names, ", "), errors.Join(faults...)
}

// adviseIndex warns of a missing index, unless rows only ever come.
func (c *checker) adviseIndex(ctx context.Context, r *rollup.Rollup) error {
	writers := list.Filter(c.targets, func(target *relation.Target) bool { return target.Table.Name == r.Source() })
	if len(writers) > 0 && !slices.ContainsFunc(writers, func(target *relation.Target) bool { return target.Spec.Mode.Keyed() }) {
		return nil
	}
	return c.Store.Transact(ctx, offsetstore.LeaseTimeout, func(tx pgx.Tx) error {
		advice, err := r.Advice(ctx, tx)
		if advice != "" {
			return warning{rollup.At(r.Index, errors.New(advice), "group_by")}
		}
		return err
	})
}

// imagineRollups has the session's writers report on the configuration's roll-ups, and leave the stored ones alone.
func imagineRollups(ctx context.Context, s *session.Session) error {
	targets, err := s.CheckTargets(ctx)
	if err != nil {
		return err
	}
	set, err := s.CheckRollups(ctx, targets)
	if err == nil {
		s.Sink.Rollups.Imagine(set)
	}
	return err
}

func describeTrial(trial rollup.Trial) PreviewRow {
	row := PreviewRow{Table: trial.Rollup.String(), Action: "counts " + english.Plural(trial.Rows, "row", "")}
	if trial.Rows < 0 {
		row.Action = "takes back " + english.Plural(-trial.Rows, "row", "")
	}
	for i, column := range trial.Columns {
		cell := PreviewCell{Column: column, State: "value", Text: trial.Values[i]}
		if cell.Text == nil {
			cell.State = "null"
		}
		row.Cells = append(row.Cells, cell)
	}
	return row
}
