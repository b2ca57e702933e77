package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/scratch"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/table"
)

const (
	// shortLeg is the time in which a replay must catch up before the group is paused for the last leg, if it does in maxLegs.
	shortLeg = time.Second
	maxLegs  = 5
)

// RebuildOptions are those of [Rebuild].
type RebuildOptions struct {
	// DeleteExtra removes the rows that the replay lacks, and declares that the table has no other source.
	// Where Kafka lacks records, it removes only those that the remaining ones delete.
	DeleteExtra bool
	// Execute changes the table. Without it that is only planned.
	Execute bool
}

// A Plan is what a rebuild does, or would do.
type Plan struct {
	// Table is as it was found.
	Table
	// Creates is set if the table is made.
	Creates bool  `json:"creates,omitempty"`
	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
	// Left counts the rows that still do not match afterwards, and Whole is set if the table is then known to be right.
	Left  int64 `json:"left"`
	Whole bool  `json:"whole"`
	// Replaceable is set if DeleteExtra would leave fewer.
	Replaceable bool `json:"replaceable,omitempty"`
	Executed    bool `json:"executed"`
	// Paused is for how long the group could not commit.
	Paused time.Duration `json:"paused_nanoseconds"`
}

// Rebuild makes a table equal to its replay, as far as the evidence goes, in one transaction.
//
// A row that is equal at one position stays so, since the same records follow on both sides. So the rows to
// change are found beside the running group, which waits only while the replay catches up and they are written.
func Rebuild(ctx context.Context, live *session.Session, name string, options RebuildOptions) (Plan, error) {
	rollups, _, err := splitRollups(ctx, live, []string{name})
	if err != nil {
		return Plan{}, err
	}
	if len(rollups) > 0 {
		return rebuildRollup(ctx, live, rollups[0], options)
	}
	return attempt(ctx, live, []string{name}, purpose{changes: true, truth: options.DeleteExtra}, func(r *Replay) (Plan, error) {
		if options.Execute {
			if alone, err := r.space.Hold(ctx, "rebuild "+r.only[0].String()); !alone {
				return Plan{}, cmp.Or(err, fmt.Errorf("another rebuild of %s is running; wait for it to end", r.only[0]))
			}
		}
		comparisons, _, err := r.compare(ctx)
		if err != nil {
			return Plan{}, err
		}
		c := comparisons[0]
		plan, err := c.plan(options)
		if err == nil && options.Execute {
			err = r.execute(ctx, c, &plan)
		}
		return plan, err
	})
}

func (c *comparison) plan(options RebuildOptions) (Plan, error) {
	report := c.report
	plan := Plan{Table: report, Creates: !c.exists && c.made, Inserts: report.Missing.Count, Left: report.Unconfirmed.Count}
	if c.areShort {
		plan.Left += report.Different.Count
	} else {
		plan.Updates = report.Different.Count
	}
	if surplus := report.Extra.Count + report.Doubled.Count; options.DeleteExtra {
		plan.Deletes = surplus
	} else {
		plan.Left += surplus
	}
	plan.Whole = plan.Left == 0 && report.Unchecked == nil
	plan.Replaceable = plan.Left > 0 && !options.DeleteExtra && (c.lost == "" || report.Extra.Count > 0)
	switch added := slices.IndexFunc(c.filled, func(col column) bool { return col.added }); {
	case added >= 0 && c.exists:
		// Adding it here would lock readers out for as long as the rows take.
		col := c.filled[added]
		return plan, fmt.Errorf("%s lacks a column that its records add; first run `ALTER TABLE %[1]s ADD %s %s`", c.live, col.sql(), col.Type)
	case c.unreplayable != "":
		return plan, fmt.Errorf("%s cannot be replayed, since %s", c.live, c.unreplayable)
	case !c.exists && !c.made:
		return plan, fmt.Errorf("there is no table %s, and no record in Kafka makes it; correct the name, or create it", c.live)
	case c.key == nil && plan.Left >= plan.Inserts && 2*plan.Inserts > report.Replayed:
		return plan, fmt.Errorf("%s has no key, and most of its rows differ from the replay's, so adding those would double it; "+
			"if Kafka has all of its records, replace them with --delete-extra", c.live)
	}
	return plan, nil
}

// execute pauses the group, and changes the table at the offsets where that stands.
func (r *Replay) execute(ctx context.Context, c *comparison, plan *Plan) error {
	compared := r.pasts
	for took, legs := shortLeg, 0; took >= shortLeg && legs < maxLegs; legs++ {
		began := time.Now()
		if err := r.look(ctx); err != nil {
			return err
		}
		if err := r.runLeg(ctx); err != nil {
			return err
		}
		took = time.Since(began)
	}
	r.live.Logger.Info("pausing the group, to change the table", "table", c.live.String())
	began := time.Now()
	change := func(tx pgx.Tx) error {
		if err := r.live.Store.Pause(ctx, tx); err != nil {
			return err
		}
		if err := r.catchUp(ctx, tx); err != nil {
			return err
		}
		if err := r.checkInStep(ctx, c, compared); err != nil {
			return err
		}
		if err := r.changeWithRollups(ctx, tx, c, plan); err != nil {
			return err
		}
		return r.checkSpace(ctx)
	}
	err := r.space.Transact(ctx, change)
	// A source transaction that is written in parts locks the group's rows in no order.
	for tries := 1; pg.Code(err) == pg.Deadlock && tries < attempts; tries++ {
		err = r.space.Transact(ctx, change)
	}
	plan.Executed, plan.Paused = err == nil, time.Since(began)
	return err
}

// checkInStep makes sure that the table has had the same records as its copy since they were compared.
func (r *Replay) checkInStep(ctx context.Context, c *comparison, compared map[offsets.Partition]*past) error {
	if _, err := r.countRecords(ctx); err != nil {
		return err
	}
	if c.lost == "" && r.lostOf(c.copied) != "" {
		return errOutdated
	}
	for name, p := range r.pasts {
		then := compared[name]
		if then != nil && then.Offset == p.Offset || !c.takes(p.Topic) {
			continue
		}
		// An owner that has stopped has left no digest.
		if digests := []string{p.Digest, cmp.Or(then, p).Digest}; slices.ContainsFunc(digests, func(d string) bool {
			return d != "" && d != r.live.TablesDigest()
		}) || p.Owner != "" && p.Digest == "" {
			return fmt.Errorf("the instance that reads %s runs another configuration of tables, so %s would not stay in step; "+
				"start it with this one, or stop it, and then rebuild", name, c.live)
		}
	}
	return nil
}

func (r *Replay) change(ctx context.Context, tx pgx.Tx, c *comparison, plan *Plan) error {
	statements := []string{`SET CONSTRAINTS ALL DEFERRED`}
	if r.live.Replica {
		statements = append(statements, `SET LOCAL session_replication_role = replica`)
	}
	err := scratch.Exec(ctx, tx, statements...)
	if err == nil && plan.Creates {
		err = r.create(ctx, tx, c.copied)
	}
	if err != nil {
		return err
	}
	for _, step := range c.steps(plan) {
		if step.planned == 0 && c.key == nil || !c.differs {
			continue
		}
		tag, err := tx.Exec(ctx, step.sql)
		if pg.Code(err) != "" && !pg.Passing(err) {
			return fmt.Errorf("%s is left as it was, since Postgres refuses the replay's rows: %w; "+
				"grant what the role lacks, rebuild any parent table first, or mend the constraint", c.live, pg.Redact(err))
		}
		if err != nil {
			return err
		}
		if c.key == nil && tag.RowsAffected() != step.planned {
			return errOutdated
		}
	}
	switch {
	case plan.Whole:
		return r.live.CloseGap(ctx, tx, c.live, session.Replaced)
	case c.lost == "" && !c.blind && (!c.partial() || !c.any(isMode(table.Aggregate))):
		return r.live.CloseGap(ctx, tx, c.live, session.Filled)
	}
	return nil
}

// create makes a missing table as the replay has made its copy.
func (r *Replay) create(ctx context.Context, tx pgx.Tx, t *copied) error {
	made, err := catalog.New(r.copy.Store, r.live.Tables).Target(ctx, r.entryOf(t.specs[0]), t.copy)
	if err != nil {
		return err
	}
	var hasSchema bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, t.live.Schema).Scan(&hasSchema)
	if err == nil && !hasSchema {
		err = scratch.Exec(ctx, tx, `CREATE SCHEMA `+sqlname.Quote(t.live.Schema))
	}
	if err == nil {
		err = scratch.Exec(ctx, tx, `CREATE TABLE `+t.live.SQL()+` (LIKE `+t.copy.SQL()+` INCLUDING ALL)`)
	}
	if err != nil {
		return fmt.Errorf("making %s: %w", t.live, err)
	}
	return catalog.New(r.live.Store, nil).Inherit(ctx, tx, t.live, made.Table.Source)
}

// A step is a statement, and the number of rows that the comparison found for it.
type step struct {
	sql     string
	planned int64
}

// steps change the live rows t to the replay's s, for the differences d.
func (c *comparison) steps(plan *Plan) []step {
	live, copy := c.live.SQL(), c.rowsOf(false)
	of := func(kinds ...string) string {
		return `(SELECT * FROM ` + c.name("differences") + ` WHERE "lockstep kind" IN (` + strings.Join(kinds, ", ") + `)) d`
	}
	// Without a key, a row is where it was, or else it has changed since.
	deleted, updated, inserted := of(extra, doubled), of(different), of(missing)
	isLive := fmt.Sprintf(`t.tableoid = d.%s AND t.ctid = d.%s AND sha256(%s) = d."lockstep had"`, relationOf, placeOf,
		image("t", c.columns...))
	isCopy := fmt.Sprintf(`s.%s = d."lockstep source" AND sha256(%s) = d."lockstep gets"`, placeOf, image("s", c.columns...))
	onlyLive, onlyCopy := "true", "true"
	if c.key != nil {
		// Later records may have made or deleted the row of any such key.
		deleted = of(missing, different)
		if plan.Deletes > 0 {
			deleted = of(missing, different, extra)
		}
		updated, inserted, isLive, isCopy = deleted, deleted, c.sameKey("t", "d"), c.sameKey("s", "d")
		onlyLive = `NOT EXISTS (SELECT FROM ` + copy + ` s WHERE ` + isCopy + `)`
		onlyCopy = `NOT EXISTS (SELECT FROM ` + live + ` t WHERE ` + isLive + `)`
	}
	steps := []step{{`DELETE FROM ` + live + ` t USING ` + deleted + ` WHERE ` + isLive + ` AND ` + onlyLive, plan.Deletes}}
	var assignments, changes []string
	for _, col := range c.columns {
		change := col.differsIn("t")
		if col.ordered() {
			change += ` AND NOT (d."lockstep loose" AND d."lockstep kind" = ` + different + `)`
		}
		if !col.Identity {
			changes = append(changes, change)
			assignments = append(assignments, fmt.Sprintf("%s = CASE WHEN %s THEN %s ELSE %s END", col.sql(), change, col.in("s"), col.in("t")))
		}
	}
	if assignments != nil {
		steps = append(steps, step{fmt.Sprintf(`UPDATE %s t SET %s FROM %s JOIN %s s ON %s WHERE %s AND (%s)`,
			live, strings.Join(assignments, ", "), updated, copy, isCopy, isLive, anyOf(changes)), plan.Updates})
	}
	into := ""
	if len(c.filled) > 0 {
		into = `(` + each(c.filled, ", ", column.sql) + `) OVERRIDING SYSTEM VALUE`
	}
	values := each(c.filled, ", ", func(col column) string {
		if col.open {
			return "coalesce(" + col.in("s") + ", (" + col.Default + ")::" + col.Type + ")"
		}
		return col.in("s")
	})
	return append(steps, step{fmt.Sprintf(`INSERT INTO %s %s SELECT %s FROM %s JOIN %s s ON %s WHERE %s ORDER BY s.%s`,
		live, into, values, inserted, copy, isCopy, onlyCopy, placeOf), plan.Inserts})
}
