package rollup

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// An Error is a failure to keep a roll-up.
type Error struct {
	Rollup sqlname.Name
	Err    error
	// OfRow is set if a changed row may be to blame by itself. Err may then quote it.
	OfRow bool
}

func (e *Error) Error() string { return fmt.Sprintf("roll-up %s: %v", e.Rollup, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

func (r *Rollup) failed(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Rollup: r.Name, Err: pg.Redact(err)}
}

// A runner runs statements in a transaction. None is prepared, so each is planned for its own rows.
type runner struct {
	*pgconn.PgConn
	// byIndex is set while sequential scans are off.
	byIndex bool
}

// inUTC runs work in the time zone of roll-ups, and leaves the user's own statements theirs.
func inUTC(ctx context.Context, tx pgx.Tx, work func(*runner) error) error {
	run := &runner{PgConn: tx.Conn().PgConn()}
	zone := run.ParameterStatus("TimeZone")
	if err := run.do(ctx, `SET LOCAL TimeZone = 'UTC'`); err != nil {
		return err
	}
	if err := work(run); err != nil {
		return err
	}
	_, err := run.query(ctx, `SELECT set_config('TimeZone', $1, true), set_config('enable_seqscan', NULL, true)`, zone)
	return err
}

func (run *runner) do(ctx context.Context, statements ...string) error {
	return run.Exec(ctx, strings.Join(statements, "; ")).Close()
}

func (run *runner) query(ctx context.Context, sql string, texts ...string) ([][][]byte, error) {
	var params [][]byte
	for _, text := range texts {
		params = append(params, []byte(text))
	}
	result := run.ExecParams(ctx, sql, params, nil, nil, nil).Read()
	return result.Rows, result.Err
}

// useIndexes keeps the cost of a batch in proportion to its rows, whatever the statistics say.
func (run *runner) useIndexes(ctx context.Context, only bool) error {
	if only == run.byIndex {
		return nil
	}
	run.byIndex = only
	if only {
		return run.do(ctx, `SET LOCAL enable_seqscan = off`)
	}
	return run.do(ctx, `SET LOCAL enable_seqscan TO DEFAULT`)
}

// addChanges counts the rows that have come to the source and gone from it.
func (r *Rollup) addChanges(ctx context.Context, run *runner, c *changes) error {
	if err := run.useIndexes(ctx, true); err != nil {
		return err
	}
	inputs, types, params := r.inputsOf(c)
	run.Frontend().Send(pg.RoomFor(params))
	merged := run.ExecParams(ctx, r.merge(inputs), params, types, []int16{pgx.BinaryFormatCode}, nil).Read()
	if merged.Err != nil {
		return &Error{Rollup: r.Name, Err: merged.Err, OfRow: true}
	}
	return r.failed(r.show(ctx, run, merged.Rows))
}

// addTable counts all rows of the source, with a sign. The result follows once they are counted in.
func (r *Rollup) addTable(ctx context.Context, run *runner, sign int) error {
	_, err := run.query(ctx, r.merge(r.inputs(sign, r.source.from(), "")))
	if err != nil || sign < 0 {
		return r.failed(err)
	}
	groups, err := run.query(ctx, r.groups(r.totals.SQL()))
	if err == nil {
		err = r.show(ctx, run, groups)
	}
	return r.failed(err)
}

// show brings the result up to date with what [Rollup.groups] has answered.
func (r *Rollup) show(ctx context.Context, run *runner, groups [][][]byte) error {
	byIndex := run.byIndex
	for _, group := range groups {
		nulls, lost, places := string(group[0]), string(group[1]) == "t", string(group[2])
		if lost {
			if err := run.useIndexes(ctx, false); err != nil {
				return err
			}
			moved, err := run.query(ctx, r.rescan(nulls), places)
			if err != nil {
				return err
			}
			places = string(moved[0][0])
		}
		if err := run.useIndexes(ctx, byIndex); err != nil {
			return err
		}
		if _, err := run.query(ctx, r.publish(nulls), places); err != nil {
			return err
		}
	}
	return nil
}

var truncation = regexp.MustCompile(`^(?i)\(date_trunc\s*\(\s*'(second|minute|hour|day|week|month|year)'\s*,\s*([^\s,()]+)\s*\)\)$`)

// truncated returns the column and the unit of a key that is a date_trunc. No index
// can have that of a timestamptz, but one on the column finds the same rows.
func (r *Rollup) truncated(key int) (_ *column, unit string) {
	parts := truncation.FindStringSubmatch(r.keys[key].sql)
	if parts == nil {
		return nil, ""
	}
	name, _ := sqlname.ParseIdentifier(parts[2]) // If it is none, there is no such column.
	c := r.source.column(name)
	if c == nil || !strings.HasPrefix(c.Type, "timestamp") || !strings.HasPrefix(r.types[r.keys[key].name], "timestamp") {
		return nil, ""
	}
	return c, parts[1]
}
