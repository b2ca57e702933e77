package rollup

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/sqlname"
)

// A Trial is what some rows that are alike add to a group, or take from it.
type Trial struct {
	Rollup sqlname.Name
	// Rows is negative if they have gone.
	Rows int
	// Columns are the keys and the outputs. Values has the keys', and the argument of each function.
	Columns []string
	Values  []*string
}

// Imagine makes the followers report what a transaction would do to some roll-ups, in place of keeping the stored ones.
func (k *Keeper) Imagine(set *Set) {
	set.trial = true
	k.set.Store(set)
}

func (f *Follower) try(ctx context.Context, r *Rollup, c *changes, run *runner) error {
	if c.isEmpty() {
		return nil
	}
	// Its measures are the outputs' arguments, as they are written.
	shown := *r
	shown.measures = nil
	columns := names(r.keys)
	for _, output := range r.outputs {
		if output.sql != "" {
			shown.measures, columns = append(shown.measures, measure{sql: output.sql}), append(columns, output.name)
		}
	}
	inputs, types, params := shown.inputsOf(c)
	texts := join(r.keys, ", ", func(i int, _ field) string { return fmt.Sprint("k", i, "::text") }) +
		shown.eachMeasure(func(measure) string { return "v#::text" })
	sql := "SELECT sum(sign), " + texts + " FROM (" + inputs + ") r GROUP BY " + texts + " HAVING sum(sign) <> 0 ORDER BY 1, " + texts
	result := run.ExecParams(ctx, sql, params, types, []int16{pgx.BinaryFormatCode}, nil).Read()
	if result.Err != nil {
		return &Error{Rollup: r.Name, Err: result.Err, OfRow: true}
	}
	for _, row := range result.Rows {
		trial := Trial{Rollup: r.Name, Columns: slices.Clone(columns), Values: make([]*string, len(columns))}
		trial.Rows, _ = strconv.Atoi(string(row[0])) // It is an integer column.
		for i, text := range row[1:] {
			if text != nil {
				trial.Values[i] = new(string(text))
			}
		}
		f.Trials = append(f.Trials, trial)
	}
	return nil
}
