// Package catalog reads target tables from PostgreSQL's catalog, and makes the
// only changes to them that Lockstep ever does: it adds tables and columns, and widens types.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

const (
	// lockTimeout is short, since DDL that waits makes everyone else wait behind it.
	lockTimeout = 2 * time.Second
	timeout     = 20 * time.Second
)

// A Catalog binds the configuration's entries to their tables, and remembers
// them until told to forget. Goroutines may share it, and none waits for another's query.
type Catalog struct {
	// Log is told of each DDL statement.
	Log *slog.Logger

	store *offsetstore.Store
	specs []table.Spec

	mu sync.Mutex
	// former are the targets before the last Forget. One that has not changed is used again, and so stays one target.
	targets, former map[use]*relation.Target
	findings        map[string]*findings
}

type use struct {
	entry int
	name  sqlname.Name
}

// New returns a catalog for resolved specs. It does no I/O.
func New(store *offsetstore.Store, specs []table.Spec) *Catalog {
	return &Catalog{
		Log: slog.New(slog.DiscardHandler), store: store, specs: specs,
		targets: map[use]*relation.Target{}, former: map[use]*relation.Target{}, findings: map[string]*findings{},
	}
}

// Forget makes the catalog read each table again.
func (c *Catalog) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.former, c.targets)
	clear(c.targets)
}

// Target returns an entry bound to the named table. Errors blame as package
// record says, and wrap [relation.ErrNoTable] if there is no such table.
func (c *Catalog) Target(ctx context.Context, entry int, name sqlname.Name) (*relation.Target, error) {
	c.mu.Lock()
	target := c.targets[use{entry, name}]
	c.mu.Unlock()
	if target != nil {
		return target, nil
	}
	return c.load(ctx, entry, name, timeout, nil)
}

// remember returns the target to use in place of one that was just read.
func (c *Catalog) remember(u use, target *relation.Target) *relation.Target {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := cmp.Or(c.targets[u], c.former[u]); known != nil && reflect.DeepEqual(known.Table, target.Table) {
		target = known
	}
	c.targets[u] = target
	return target
}

// A step changes a table, and returns its DDL if it ran any.
type step func(context.Context, pgx.Tx, sqlname.Name) (sql string, err error)

// load runs change, if there is one, and reads the table in its transaction.
func (c *Catalog) load(ctx context.Context, entry int, written sqlname.Name, limit time.Duration, change step) (*relation.Target, error) {
	name, err := c.place(ctx, written)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	spec, describe := &c.specs[entry], c.describe
	if spec.Create || spec.NameFrom != "" {
		describe = c.describeWithSource
	}
	var target *relation.Target
	var ddl string
	err = c.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) (err error) {
		if change != nil {
			if ddl, err = inTurn(ctx, tx, name, change); err != nil {
				return err
			}
		}
		t, err := describe(ctx, tx, name)
		if err == nil && c.store.Owns(t.Name.Schema, t.Name.Table) {
			err = fmt.Errorf("%s is one of Lockstep's own tables, which no record may write; name another, or narrow allow", t.Name)
		}
		if err == nil && c.store.Place != nil {
			t.Undurable = "" // So are the offsets of a replay.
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
	if ddl != "" {
		c.Log.Info("changed a table", "table", name.String(), "sql", strings.Join(strings.Fields(ddl), " "))
	}
	return c.remember(use{entry, written}, target), nil
}

// place returns the table that stands for the named one: itself, or in a replay its copy.
func (c *Catalog) place(ctx context.Context, name sqlname.Name) (sqlname.Name, error) {
	if c.store.Place == nil {
		return name, nil
	}
	name, err := c.store.Place(ctx, name)
	if pg.Passing(err) {
		err = record.Retry(err)
	}
	return name, err
}

// describeInput puts the columns of the relation batch in place of the table's.
func describeInput(ctx context.Context, tx pgx.Tx, t *relation.Table, spec *table.Spec) (*relation.Table, error) {
	input := &relation.Table{OID: t.OID, Name: t.Name, Version: t.Version, Relations: t.Relations, Deferred: t.Deferred,
		Traits: relation.Traits{Undurable: t.Undurable}}
	var uses []typeUse
	for _, types := range []map[string]string{spec.Input, relation.Origin} {
		for _, written := range slices.Sorted(maps.Keys(types)) {
			name, _ := sqlname.ParseIdentifier(written) // The spec is resolved.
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
func missingTable(ctx context.Context, tx pgx.Tx, name sqlname.Name) error {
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

// findingsLast is how long the stored findings are taken to be as they were read.
const findingsLast = 200 * time.Millisecond

// findings are what the records of a topic have shown, here or to anyone.
type findings struct {
	noted, stored []string
	readAt        time.Time
}

func (c *Catalog) findingsOf(topic string) *findings {
	if c.findings[topic] == nil {
		c.findings[topic] = &findings{}
	}
	return c.findings[topic]
}

// Note remembers a finding about a topic, which is yet to be stored.
func (c *Catalog) Note(topic, finding string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.findingsOf(topic); !slices.Contains(f.noted, finding) {
		f.noted = append(f.noted, finding)
	}
}

// Findings returns those noted or stored of a topic. Errors blame as package record says.
func (c *Catalog) Findings(ctx context.Context, topic string) ([]string, error) {
	c.mu.Lock()
	known := *c.findingsOf(topic)
	c.mu.Unlock()
	if time.Since(known.readAt) < findingsLast {
		return slices.Concat(known.noted, known.stored), nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stored, err := c.store.Findings(ctx, topic)
	if err != nil {
		err = fmt.Errorf("reading the findings in kafka_offsets: %w", err)
		if pg.Passing(err) {
			return nil, record.Retry(err)
		}
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findings[topic].stored, c.findings[topic].readAt = stored, time.Now()
	return slices.Concat(known.noted, stored), nil
}
