package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/scratch"
	"github.com/lockstep/lockstep/internal/session"
)

// A Verdict is what a comparison comes to.
type Verdict string

// The verdicts.
const (
	Equal Verdict = "equal"
	// Partial means that no difference was found, but not everything could be checked.
	Partial Verdict = "partial"
	Differs Verdict = "differs"
)

// A Report compares tables with their replay, at one moment.
type Report struct {
	// Verdict is the worst of the tables', and at best Partial if anything is unchecked.
	Verdict Verdict `json:"verdict"`
	// Records is how many were replayed.
	Records int64   `json:"records"`
	Tables  []Table `json:"tables"`
	// Unchecked says what could not be checked, beyond what the tables say.
	Unchecked []string `json:"unchecked,omitempty"`
}

// A Table is one table's part of a [Report].
type Table struct {
	Name    string  `json:"table"`
	Verdict Verdict `json:"verdict"`
	// Rows is how many the table has, and Replayed how many the replay has.
	Rows     int64 `json:"rows"`
	Replayed int64 `json:"replayed"`
	// Missing rows are the replay's alone, and Extra ones the table's. Doubled ones are copies of a row that the replay has.
	Missing   Rows `json:"missing"`
	Extra     Rows `json:"extra"`
	Doubled   Rows `json:"doubled"`
	Different Rows `json:"different"`
	// Unconfirmed rows do not match either, but may be right, for a reason that Unchecked gives.
	Unconfirmed Rows `json:"unconfirmed"`
	// Key names the columns of the samples.
	Key []string `json:"key,omitempty"`
	// Unchecked says what could not be checked, and Notes what the group's history explains.
	Unchecked []string `json:"unchecked,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

// Rows are some rows of a table. Samples has the keys of a few, as Postgres prints a row.
type Rows struct {
	Count   int64    `json:"count"`
	Samples []string `json:"samples,omitempty"`
}

// Verify compares the named tables, or else all, with their replay, and roll-ups with their GROUP BY.
func Verify(ctx context.Context, live *session.Session, names []string) (report Report, err error) {
	rollups, tables, err := splitRollups(ctx, live, names)
	if err == nil && (len(names) == 0 || len(tables) > 0) {
		report, err = verifyTables(ctx, live, tables)
	}
	for _, spec := range rollups {
		if err != nil {
			break
		}
		var t Table
		t, err = compareRollup(ctx, live, spec)
		report.Tables = append(report.Tables, t)
	}
	report.Verdict = Equal
	if report.Unchecked != nil {
		report.Verdict = Partial
	}
	for _, t := range report.Tables {
		if t.Verdict != Equal && report.Verdict != Differs {
			report.Verdict = t.Verdict
		}
	}
	return report, err
}

func verifyTables(ctx context.Context, live *session.Session, names []string) (Report, error) {
	return attempt(ctx, live, names, purpose{}, func(r *Replay) (Report, error) {
		comparisons, records, err := r.compare(ctx)
		report := Report{Records: records, Tables: list.Map(comparisons, func(c *comparison) Table { return c.report })}
		if live.Hook != nil && len(names) == 0 {
			report.Unchecked = append(report.Unchecked, "what the Go hook writes, since a replay does not run it")
		}
		if r.miscounted != "" {
			report.Unchecked = append(report.Unchecked, "whether a topic was once compacted, since "+r.miscounted)
		}
		return report, err
	})
}

// compare replays the records up to the offsets of a snapshot, and compares the tables as that has them.
func (r *Replay) compare(ctx context.Context) (comparisons []*comparison, records int64, err error) {
	if err := r.begin(ctx); err != nil {
		return nil, 0, err
	}
	err = r.snapshot(ctx, func(tx pgx.Tx) error {
		// A TRUNCATE, or DDL that rewrites a table, would hide its rows from an earlier snapshot.
		for _, t := range r.tables {
			if t.wanted && t.written && t.exists {
				if err := scratch.Exec(ctx, tx, `LOCK TABLE `+t.live.SQL()+` IN ACCESS SHARE MODE`); err != nil {
					return err
				}
			}
		}
		if err := r.catchUp(ctx, tx); err != nil {
			return err
		}
		if records, err = r.countRecords(ctx); err != nil {
			return err
		}
		comparisons, err = r.setAside(ctx, tx)
		return err
	})
	for _, c := range comparisons {
		if err == nil && c.differs {
			err = r.space.Transact(ctx, func(tx pgx.Tx) error { return c.match(ctx, tx, r) })
		}
		c.conclude()
	}
	if err == nil {
		err = r.checkSpace(ctx)
	}
	return comparisons, records, err
}

// catchUp replays up to the offsets that tx sees.
func (r *Replay) catchUp(ctx context.Context, tx pgx.Tx) error {
	if err := r.lookIn(ctx, tx); err != nil {
		return err
	}
	return r.runLeg(ctx)
}

// checkSpace makes sure that the server has not crashed or failed over, which empties the copies. That ends the holder's lock too.
func (r *Replay) checkSpace(ctx context.Context) error {
	if _, err := r.space.Hold(ctx, r.space.Schema); err != nil {
		return fmt.Errorf("the connection that keeps the replay's tables was lost: %w; try again", err)
	}
	return nil
}

func (r *Replay) setAside(ctx context.Context, tx pgx.Tx) (comparisons []*comparison, _ error) {
	rejections, err := r.rejections(ctx)
	if err != nil {
		return nil, err
	}
	for i, t := range r.tables {
		if !t.wanted {
			continue
		}
		c := &comparison{copied: t, space: r.space, prefix: fmt.Sprintf("lockstep %d ", i), report: Table{Name: t.live.String()}}
		comparisons = append(comparisons, c)
		if t.unreplayable != "" {
			continue
		}
		r.live.Logger.Info("comparing", "table", t.live.String())
		if t.coverage, err = r.live.Coverage(ctx, tx, t.live); err != nil {
			return nil, err
		}
		if err = c.describe(ctx, tx, r); err == nil {
			c.evidence = r.weigh(t, rejections)
			c.differs, err = c.setAside(ctx, tx)
		}
		if err != nil {
			return nil, fmt.Errorf("comparing %s: %w", t.live, err)
		}
	}
	return comparisons, nil
}

// conclude gives the report its words and its verdict.
func (c *comparison) conclude() {
	report := &c.report
	unchecked := func(when bool, what, why string) {
		if when {
			report.Unchecked = append(report.Unchecked, what+", since "+why)
		}
	}
	const beyond = "what the records in Kafka do not determine"
	unconfirmed := report.Unconfirmed.Count > 0
	unchecked(c.unreplayable != "", "the whole table", c.unreplayable)
	unchecked(c.lost != "", beyond, c.lost)
	unchecked(c.foreign != "", beyond, c.foreign)
	for _, doubt := range c.doubts {
		unchecked(unconfirmed, beyond, doubt)
	}
	unchecked(unconfirmed && c.shown.loose > 0, "rows that several partitions or a late retry wrote", "their order is not known")
	unchecked(unconfirmed && c.truncated, "which rows it has", "a truncate may be among the lost records, or come before some")
	unchecked(unconfirmed && slices.ContainsFunc(c.columns, func(col column) bool { return col.late }),
		"NULLs in columns that another table has too", "they may be from before add_column added those")
	unchecked(unconfirmed && c.cascades, "rows whose parent is gone", "a foreign key may have changed them")
	unchecked(unconfirmed && report.Unchecked == nil, beyond, "its records may have been skipped as repeats of another table's older rows")
	report.Notes = c.notes
	switch {
	case slices.ContainsFunc([]Rows{report.Missing, report.Extra, report.Doubled, report.Different}, func(r Rows) bool { return r.Count > 0 }):
		report.Verdict = Differs
	case report.Unchecked != nil:
		report.Verdict = Partial
	default:
		report.Verdict = Equal
	}
}
