package rollup

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Comparison sets a roll-up against its GROUP BY, at one moment.
type Comparison struct {
	Key []string
	// Rows is how many the roll-up has, and Groups how many it should have.
	Rows, Groups                       int64
	Missing, Extra, Doubled, Different Groups
}

// Groups are some groups. Samples has the keys of a few, as Postgres prints a row.
type Groups struct {
	Count   int64
	Samples []string
}

// Compare reads all of a roll-up and of its source, beside the writers. It returns nil unless the group
// keeps the roll-up as the settings have it, and its source exists.
func (k *Keeper) Compare(ctx context.Context, spec table.Rollup) (c *Comparison, err error) {
	err = k.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error {
		r, err := k.find(ctx, tx, spec)
		if r == nil {
			return err
		}
		return inUTC(ctx, tx, func(run *runner) (err error) {
			c, err = r.compare(ctx, run)
			return r.failed(err)
		})
	})
	return c, err
}

// find returns the stored roll-up that has these settings, or nil.
func (k *Keeper) find(ctx context.Context, tx pgx.Tx, spec table.Rollup) (*Rollup, error) {
	set, _, err := k.read(ctx, tx)
	if err != nil {
		return nil, err
	}
	wanted, _ := parse(spec) // It is resolved.
	if i := slices.IndexFunc(set.Rollups, func(r *Rollup) bool { return reflect.DeepEqual(r.Definition, wanted) }); i >= 0 {
		return set.Rollups[i], nil
	}
	return nil, nil
}

func (r *Rollup) compare(ctx context.Context, run *runner) (*Comparison, error) {
	keys := r.keyList("")
	values := join(r.outputs, ", ", func(i int, _ field) string { return fmt.Sprint("v", i) })
	aggregates := join(r.outputs, ", ", func(i int, output field) string {
		if c := r.result.column(output.name); c != nil {
			return r.aggregates[i] + "::" + c.Plain + c.Collate
		}
		return r.aggregates[i]
	})
	numbers := join(r.keys, ", ", func(i int, _ field) string { return fmt.Sprint(i + 2) })
	sides := "SELECT true, " + strings.Join(r.groupBy, ", ") + ", " + aggregates +
		" FROM " + r.source.from() + " WHERE " + r.where + " GROUP BY " + numbers
	if r.alterations() == nil {
		columns := list.Map(names(slices.Concat(r.keys, r.outputs)), sqlname.Quote)
		sides += " UNION ALL SELECT false, " + strings.Join(columns, ", ") + " FROM " + r.result.name.SQL()
	}
	// One statement has one snapshot.
	rows, err := run.query(ctx, `
		WITH groups AS (
			SELECT ROW(`+keys+`)::text AS key, count(*) FILTER (WHERE wanted) AS wanted, count(*) FILTER (WHERE NOT wanted) AS had,
				count(DISTINCT ROW(`+values+`)) AS forms
			FROM (`+sides+`) sides(wanted, `+keys+`, `+values+`) GROUP BY `+keys+`
		), judged AS (
			SELECT *, CASE WHEN had = 0 THEN 1 WHEN wanted = 0 THEN 2 WHEN had > 1 THEN 3 WHEN forms > 1 THEN 4 ELSE 0 END AS kind FROM groups
		)
		SELECT kind, n, had, wanted, key FROM (SELECT kind, count(*) AS n, sum(had) AS had, sum(wanted) AS wanted FROM judged GROUP BY 1) k,
			LATERAL (SELECT key FROM judged WHERE kind = k.kind ORDER BY 1 LIMIT 5) samples`)
	c := &Comparison{Key: list.Map(names(r.keys), sqlname.Spell)}
	kinds := []*Groups{{}, &c.Missing, &c.Extra, &c.Doubled, &c.Different}
	for _, row := range rows {
		number := func(column int) int64 {
			n, _ := strconv.ParseInt(string(row[column]), 10, 64) // It is a whole number.
			return n
		}
		groups := kinds[number(0)]
		if groups.Count == 0 {
			groups.Count, c.Rows, c.Groups = number(1), c.Rows+number(2), c.Groups+number(3)
		}
		groups.Samples = append(groups.Samples, string(row[4]))
	}
	return c, err
}

// Refill fills a roll-up again, while the writers wait. With keepExtra, groups that its source lacks stay in its table.
func (k *Keeper) Refill(ctx context.Context, spec table.Rollup, keepExtra bool) error {
	return k.locked(ctx, true, func(tx pgx.Tx) error {
		if err := k.fill(ctx, tx); err != nil {
			return err
		}
		r, err := k.find(ctx, tx, spec)
		if r == nil {
			return cmp.Or(err, fmt.Errorf("the roll-up %s has changed meanwhile; try again", spec.Name))
		}
		return r.fill(ctx, tx, keepExtra)
	})
}

// Around runs change, which rewrites a table by statements of its own, and has the roll-ups follow. With anew, those of
// that table forget what they have counted, but for groups that have none of its rows. The writers wait until tx ends.
func (k *Keeper) Around(ctx context.Context, tx pgx.Tx, name sqlname.Name, anew bool, change func() error) error {
	if _, err := tx.Exec(ctx, k.store.LockRollups(true)); err != nil {
		return err
	}
	if err := k.fill(ctx, tx); err != nil {
		return err
	}
	set, _, err := k.read(ctx, tx)
	if err != nil {
		return err
	}
	var oid uint32
	if err := tx.QueryRow(ctx, `SELECT coalesce(to_regclass($1)::oid, 0)`, name.SQL()).Scan(&oid); err != nil {
		return err
	}
	reached := list.Filter(set.Rollups, func(r *Rollup) bool {
		isSource := func(c plan.Capture) bool { return set.sources[c.Table] == r.source }
		return set.watches[oid] != nil && slices.ContainsFunc(set.watches[oid].Deletes, isSource)
	})
	each := func(work func(*Rollup, *runner) error) error {
		return inUTC(ctx, tx, func(run *runner) (err error) {
			for _, r := range reached {
				if err == nil {
					err = work(r, run)
				}
			}
			return err
		})
	}
	err = each(func(r *Rollup, run *runner) error {
		if anew && r.source.oid == int64(oid) {
			return r.empty(ctx, tx, run, true)
		}
		return r.addTable(ctx, run, -1)
	})
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	if err := each(func(r *Rollup, run *runner) error { return r.addTable(ctx, run, 1) }); err != nil {
		return err
	}
	return k.fill(ctx, tx) // The change may have made the table.
}
