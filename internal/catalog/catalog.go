// Package catalog reads target tables from PostgreSQL's catalog, and makes the
// only changes to them that Lockstep ever does: it adds tables and columns.
package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

const (
	// lockTimeout is short, since DDL that waits makes everyone else wait behind it.
	lockTimeout = 2 * time.Second
	timeout     = 20 * time.Second
)

// A Catalog binds the configuration's entries to their tables, and remembers
// them until told to forget. It serves one goroutine.
type Catalog struct {
	store *offsets.Store
	specs []table.Spec
	// targets has, for each entry, those loaded by name.
	targets []map[table.Name]*relation.Target
	// recent spares the usual record a look-up.
	recent []named
}

type named struct {
	name   table.Name
	target *relation.Target
}

// New returns a catalog for resolved specs. It does no I/O.
func New(store *offsets.Store, specs []table.Spec) *Catalog {
	c := &Catalog{store: store, specs: specs}
	c.Forget()
	return c
}

// Forget makes the catalog read each table again.
func (c *Catalog) Forget() {
	c.targets, c.recent = make([]map[table.Name]*relation.Target, len(c.specs)), make([]named, len(c.specs))
	for entry := range c.targets {
		c.targets[entry] = map[table.Name]*relation.Target{}
	}
}

// Target returns an entry bound to the named table. Errors blame as package
// record says, and wrap [relation.ErrNoTable] if there is no such table.
func (c *Catalog) Target(ctx context.Context, entry int, name table.Name) (*relation.Target, error) {
	if recent := c.recent[entry]; recent.target != nil && recent.name == name {
		return recent.target, nil
	}
	if target := c.targets[entry][name]; target != nil {
		c.recent[entry] = named{name, target}
		return target, nil
	}
	return c.load(ctx, entry, name, nil)
}

// load runs change, if there is one, and reads the table in its transaction.
func (c *Catalog) load(ctx context.Context, entry int, name table.Name, change func(context.Context, pgx.Tx) error) (*relation.Target, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	spec := &c.specs[entry]
	var target *relation.Target
	err := c.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error {
		if change != nil {
			if err := change(ctx, tx); err != nil {
				return err
			}
		}
		t, err := c.describe(ctx, tx, name)
		if err == nil && c.store.Owns(t.Name.Schema, t.Name.Table) {
			err = fmt.Errorf("%s is one of Lockstep's own tables, which no record may write; name another, or narrow allow", t.Name)
		}
		if err == nil && spec.Mode == table.SQL {
			t, err = describeInput(ctx, tx, t, spec)
		}
		if err == nil {
			target, err = relation.Bind(spec, t)
			err = setting.Under(err, "tables", strconv.Itoa(entry))
		}
		return err
	})
	if pg.Passing(err) {
		return nil, record.Retry(fmt.Errorf("reading table %s: %w", name, err))
	}
	if err != nil {
		return nil, err
	}
	c.targets[entry][name], c.recent[entry] = target, named{name, target}
	return target, nil
}

// describeInput puts the columns of the relation batch in place of the table's.
func describeInput(ctx context.Context, tx pgx.Tx, t *relation.Table, spec *table.Spec) (*relation.Table, error) {
	input := &relation.Table{OID: t.OID, Name: t.Name, Version: t.Version, Relations: t.Relations, Deferred: t.Deferred, Traits: relation.Traits{Undurable: t.Undurable}}
	var uses []typeUse
	for _, types := range []map[string]string{spec.Input, relation.Origin} {
		for _, written := range slices.Sorted(maps.Keys(types)) {
			name, _ := table.ParseIdentifier(written) // The spec is resolved.
			if input.Column(name) >= 0 {
				continue
			}
			query, err := tx.Conn().PgConn().Prepare(ctx, "", "SELECT CAST(NULL AS "+types[written]+")", nil)
			if err != nil {
				return nil, fmt.Errorf("input %s of %s: %q is not a type: %w", written, t.Name, types[written], err)
			}
			input.Columns = append(input.Columns, relation.Column{Name: name})
			uses = append(uses, typeUse{int64(query.Fields[0].DataTypeOID), query.Fields[0].TypeModifier})
		}
	}
	return input, resolveTypes(ctx, tx, input.Columns, uses)
}

// missingTable suggests the nearest name among the tables that there are.
func missingTable(ctx context.Context, tx pgx.Tx, name table.Name) error {
	var database string
	var names, namesakes []string
	err := tx.QueryRow(ctx, `
		SELECT current_database()::text, array_agg(oid::regclass::text), array_agg(oid::regclass::text) FILTER (WHERE lower(relname) = lower($1))
		FROM pg_class WHERE relkind IN ('r', 'p', 'v')`, name.Table).Scan(&database, &names, &namesakes)
	if err != nil {
		return err
	}
	hint := setting.Suggest(name.String(), names)
	if len(namesakes) > 0 {
		hint = "; did you mean " + namesakes[0] + "?"
	}
	return fmt.Errorf("%w: database %s has no table %s; create it, or correct the name%s", relation.ErrNoTable, database, name, hint)
}
