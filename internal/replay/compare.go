package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/scratch"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// A comparison sets one table against its copy. Each side's rows are hashed into buckets in one
// scan. Only those of buckets that differ are then set aside, and matched one by one.
type comparison struct {
	*copied
	evidence
	space *scratch.Space
	// prefix begins the names of its tables in the space.
	prefix string
	shape  scratch.Shape
	// made is set if the copy exists, which that of a missing table does once a record has made it.
	made bool
	// differs is set once rows have been set aside.
	differs bool
	// cascades is set if a foreign key can change its rows, and areShort if those that differ are short.
	cascades, areShort bool
	// filled are the columns that Lockstep writes, and columns those among them that can be compared.
	filled, columns []column
	// key identifies a row, unless it is empty.
	key    []column
	report Table
}

// A column is as the live table has it, or else as the copy does.
type column struct {
	scratch.Column
	// added is set if the live table lacks it.
	added bool
	// open is set if a NULL in the copy stands for any value that the default may have drawn.
	open bool
	// late is set if a live NULL may be from before add_column added it.
	late     bool
	function table.Function
}

func (c column) sql() string { return sqlname.Quote(c.Name) }

// in names the column in a row of the given alias.
func (c column) in(alias string) string { return alias + "." + c.sql() }

func each(columns []column, separator string, write func(column) string) string {
	return strings.Join(list.Map(columns, write), separator)
}

// image is a row's columns as bytes, which differ whenever the values do. Postgres's own hashes ignore a numeric's sign.
func image(alias string, columns ...column) string {
	return "record_send(ROW(" + each(columns, ", ", func(c column) string { return c.in(alias) }) + "))"
}

func (c *comparison) name(role string) string { return c.space.Name(c.prefix + role).SQL() }

// describe chooses the columns and the key.
func (c *comparison) describe(ctx context.Context, tx pgx.Tx, r *Replay) (err error) {
	var copied scratch.Shape
	if c.shape, err = scratch.Describe(ctx, tx, c.live); err != nil {
		return err
	}
	err = c.space.Transact(ctx, func(tx pgx.Tx) (err error) {
		copied, err = scratch.Describe(ctx, tx, c.copy)
		return err
	})
	if err != nil {
		return err
	}
	c.exists, c.made = len(c.shape.Columns) > 0, len(copied.Columns) > 0
	for _, theirs := range copied.Columns {
		col, marks := column{Column: theirs, added: true, function: c.functionOf(theirs.Name)}, c.marksOf(theirs.Name)
		if live := c.shape.Column(theirs.Name); live != nil {
			col.Column, col.added = *live, false
		}
		col.open = col.Drawn && marks != supplied
		col.late = !r.changes && r.mayAddLate(c.copied, col.Name) // A rebuild fills it.
		if marks&supplied != 0 || marks&reset != 0 && !col.Drawn || !c.keyless && inUnique(copied, col.Name) {
			c.filled = append(c.filled, col)
		}
	}
	c.columns = slices.DeleteFunc(slices.Clone(c.filled), func(col column) bool { return col.Assigned })
	for _, unique := range copied.Uniques {
		key := slices.DeleteFunc(slices.Clone(c.columns), func(col column) bool {
			return !slices.Contains(unique.Columns, col.Name) || col.open || c.keyless && !col.NotNull
		})
		if c.key == nil && len(key) > 0 && len(key) == len(unique.Columns) {
			c.key = key
		}
	}
	for _, col := range c.filled {
		switch {
		case col.Assigned:
			c.leaveOut(col, "a trigger changes it")
		case col.open && c.key == nil && c.any(isMode(table.SQL)):
			c.columns = slices.DeleteFunc(c.columns, func(other column) bool { return other.Name == col.Name })
		case col.open && c.key == nil:
			c.leaveOut(col, "its default is drawn for some rows, and there is no key")
		}
	}
	return nil
}

func inUnique(shape scratch.Shape, name string) bool {
	return slices.ContainsFunc(shape.Uniques, func(u scratch.Unique) bool { return slices.Contains(u.Columns, name) })
}

func (c *comparison) leaveOut(col column, why string) {
	c.columns = slices.DeleteFunc(c.columns, func(other column) bool { return other.Name == col.Name })
	c.report.Unchecked = append(c.report.Unchecked, fmt.Sprintf("column %s, since %s", sqlname.Spell(col.Name), why))
}

// The columns by which a row that was set aside is found again. A space in a name keeps it apart from the table's own.
const (
	relationOf = `"lockstep relation"`
	placeOf    = `"lockstep place"`
)

// rowsOf is a query of one side's rows, in the live table's types.
func (c *comparison) rowsOf(live bool) string {
	from, exists := c.copy, c.made
	if live {
		from, exists = c.live, c.exists
	}
	fields := []string{"tableoid AS " + relationOf, "ctid AS " + placeOf}
	for _, col := range c.filled {
		value := col.sql()
		if live && col.added || !exists {
			value = "NULL"
		}
		fields = append(fields, value+"::"+col.Type+" AS "+col.sql())
	}
	if !exists {
		return "(SELECT " + strings.Join(fields, ", ") + " FROM pg_catalog.pg_am WHERE false)"
	}
	return "(SELECT " + strings.Join(fields, ", ") + " FROM " + from.SQL() + ")"
}

const bucketMask = 1<<16 - 1

// hash is that of a row t.
func (c *comparison) hash() string {
	return "hash_record_extended(ROW(" + image("t", c.columns...) + "), 0)"
}

// A digest stands for the rows of a bucket, in any order.
type digest struct {
	rows int64
	sum  string
}

func (c *comparison) digests(ctx context.Context, tx pgx.Tx, live bool) (buckets map[int64]digest, total int64, err error) {
	// Unnesting keeps the hash from being computed twice, and unlike OFFSET 0 lets workers share the scan.
	rows, _ := tx.Query(ctx, fmt.Sprintf(`
		SELECT hash & %d, count(*), sum(hash)::text FROM (SELECT unnest(ARRAY[%s]) AS hash FROM %s t) hashed GROUP BY 1`,
		bucketMask, c.hash(), c.rowsOf(live)))
	var bucket int64
	var d digest
	buckets = map[int64]digest{}
	_, err = pgx.ForEachRow(rows, []any{&bucket, &d.rows, &d.sum}, func() error {
		buckets[bucket], total = d, total+d.rows
		return nil
	})
	return buckets, total, err
}

// setAside copies the rows of the buckets that differ: the live ones as tx sees them, and the replay's. It reports whether any do.
func (c *comparison) setAside(ctx context.Context, tx pgx.Tx) (bool, error) {
	var live, replayed map[int64]digest
	err := c.onBothSides(ctx, tx, func(tx pgx.Tx, isLive bool) (err error) {
		if isLive {
			live, c.report.Rows, err = c.digests(ctx, tx, true)
		} else {
			replayed, c.report.Replayed, err = c.digests(ctx, tx, false)
		}
		return err
	})
	if err != nil || maps.Equal(live, replayed) {
		return false, err
	}
	differs := make([]byte, bucketMask+1)
	for bucket := range differs {
		differs[bucket] = '0'
		if live[int64(bucket)] != replayed[int64(bucket)] {
			differs[bucket] = '1'
		}
	}
	return true, c.onBothSides(ctx, tx, func(tx pgx.Tx, isLive bool) error {
		name := c.name("replayed")
		if isLive {
			name = c.name("live")
		}
		return scratch.Exec(ctx, tx, fmt.Sprintf(`CREATE UNLOGGED TABLE %s AS SELECT * FROM %s t WHERE get_bit(B'%s', (%s & %d)::int) = 1`,
			name, c.rowsOf(isLive), differs, c.hash(), bucketMask), `ANALYZE `+name)
	})
}

// onBothSides does some work on the live table in tx, and meanwhile on the copy, whose rows are newer than tx.
func (c *comparison) onBothSides(ctx context.Context, tx pgx.Tx, work func(tx pgx.Tx, isLive bool) error) error {
	done := make(chan error)
	go func() { done <- c.space.Transact(ctx, func(tx pgx.Tx) error { return work(tx, false) }) }()
	return cmp.Or(work(tx, true), <-done)
}
