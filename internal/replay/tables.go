package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/scratch"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// A copied is a live table, which need not exist, and its copy in the space.
type copied struct {
	live, copy sqlname.Name
	// keyless is set if an entry adds rows without looking for them by a key.
	exists, keyless bool
	// specs are the entries that may write it.
	specs    []*table.Spec
	coverage session.Coverage
	// wanted is set if it is to be compared, and written if its rows are replayed.
	wanted, written bool
	// unreplayable says why they cannot be, or is "".
	unreplayable string
	// seeded is set if the copy began with the live rows. Replaying over them changes only what the records determine.
	seeded bool
	shown  shown
}

func (t *copied) any(is func(*table.Spec) bool) bool { return slices.ContainsFunc(t.specs, is) }

func (t *copied) all(is func(*table.Spec) bool) bool {
	return !t.any(func(spec *table.Spec) bool { return !is(spec) })
}

func isMode(modes ...table.Mode) func(*table.Spec) bool {
	return func(spec *table.Spec) bool { return slices.Contains(modes, spec.Mode) }
}

func skipsRecords(spec *table.Spec) bool { return spec.OnConflict == table.SkipRecord }

// choose resolves the names that were asked for.
func (r *Replay) choose(ctx context.Context, asked []string) (names []sqlname.Name, _ error) {
	for _, text := range asked {
		written, err := sqlname.ParseName(text)
		if err != nil {
			return nil, session.WrongSetup(err)
		}
		name, specs, err := r.live.Writers(ctx, written)
		if err != nil {
			return nil, err
		}
		if specs == nil {
			theirs := list.Map(r.live.Tables, func(spec table.Spec) string { return spec.Name + spec.Allow })
			return nil, session.WrongSetup(fmt.Errorf("no entry of tables writes %s; name one of: %s", name, strings.Join(theirs, ", ")))
		}
		names = append(names, name)
	}
	return names, nil
}

// copyTables copies those that are known beforehand, and finds the entries that cannot be replayed.
func (r *Replay) copyTables(ctx context.Context) error {
	routed, err := r.routedTables(ctx)
	if err != nil {
		return err
	}
	var names []sqlname.Name
	for _, spec := range r.live.Tables {
		if name, err := sqlname.ParseName(spec.Name); err == nil {
			names = append(names, name)
		}
	}
	for _, name := range slices.Concat(names, r.only, routed) {
		if _, err := r.Place(ctx, name); err != nil {
			return err
		}
	}
	for entry, spec := range r.live.Tables {
		if spec.Mode == table.SQL {
			if err := r.checkScript(ctx, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// routedTables returns those that name_from may choose. A partition of one of them is left out, since its rows are that one's.
func (r *Replay) routedTables(ctx context.Context) (names []sqlname.Name, _ error) {
	routed, err := r.live.RoutedTargets(ctx, r.live.Pool)
	if err != nil {
		return nil, err
	}
	var partitions []int64
	err = r.live.Pool.QueryRow(ctx, `
		SELECT array_agg(relid::oid::bigint) FROM unnest($1::bigint[]) t(oid), pg_partition_tree(oid::oid) WHERE level > 0`,
		list.Map(routed, func(t *relation.Target) int64 { return t.Table.Relations[0] })).Scan(&partitions)
	for _, t := range routed {
		if !slices.Contains(partitions, t.Table.Relations[0]) {
			names = append(names, t.Table.Name)
		}
	}
	return names, err
}

// Place returns the name of the copy of a live table, and makes it if it is the first to ask.
func (r *Replay) Place(ctx context.Context, written sqlname.Name) (sqlname.Name, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if written.Schema == r.space.Schema {
		return written, nil
	}
	if t := r.names[written]; t != nil {
		return t.copy, nil
	}
	name, specs, err := r.live.Writers(ctx, written)
	if err != nil {
		return name, err
	}
	t := r.names[name]
	if t == nil {
		t = &copied{live: name, copy: r.space.Name(name.Table), specs: specs, wanted: len(r.only) == 0 || slices.Contains(r.only, name)}
		// Statements find a copy by its table's name, so it keeps that where it can.
		if r.copy.Store.Owns(t.copy.Schema, t.copy.Table) ||
			slices.ContainsFunc(r.tables, func(other *copied) bool { return other.copy == t.copy }) {
			t.copy.Table = fmt.Sprint("lockstep copy ", len(r.tables))
		}
		if err := r.copyTable(ctx, t); err != nil {
			return name, fmt.Errorf("copying table %s for the replay: %w", name, err)
		}
		r.tables = append(r.tables, t)
	}
	r.names[written], r.names[name] = t, t
	return t.copy, nil
}

func (r *Replay) copyTable(ctx context.Context, t *copied) (err error) {
	// What one table takes for a repeat is skipped in all.
	t.written = t.wanted || t.any(skipsRecords)
	if t.coverage, err = r.live.Coverage(ctx, r.live.Pool, t.live); err != nil {
		return err
	}
	var options scratch.CopyOptions
	var source *relation.Source
	tables := catalog.New(r.live.Store, r.live.Tables)
	for _, spec := range t.specs {
		target, err := tables.Target(ctx, r.entryOf(spec), t.live)
		if errors.Is(err, relation.ErrNoTable) {
			return nil
		}
		if session.Passing(err) {
			return err
		}
		if err != nil {
			continue // A name_from may allow a table that it never chooses.
		}
		if target.Table.View || target.Table.RowSecurity {
			t.cannotReplay("it is a view, or has rules or row security, which a copy would lack")
		}
		source = cmp.Or(source, target.Table.Source)
		if len(target.Key) > 0 {
			options.Keys = append(options.Keys, keyOf(target))
		} else {
			options.Uniques = true
		}
	}
	t.exists, t.keyless = true, options.Uniques
	t.seeded = t.wanted && r.seeds(t)
	// Where a stored value has a say, a CHECK could fail in another order across partitions.
	options.Rows, options.Checks = t.seeded, !t.seeded && t.all(isMode(table.Insert, table.Upsert))
	err = r.space.Copy(ctx, t.live, t.copy, options)
	if pg.Code(err) == pg.InsufficientPrivilege {
		return fmt.Errorf("%w; grant the role SELECT on it", err)
	}
	if err != nil {
		return err
	}
	return r.space.Transact(ctx, func(tx pgx.Tx) error { return catalog.New(r.copy.Store, nil).Inherit(ctx, tx, t.copy, source) })
}

func (r *Replay) entryOf(spec *table.Spec) (entry int) {
	for &r.live.Tables[entry] != spec {
		entry++
	}
	return entry
}

func (t *copied) cannotReplay(why string) { t.unreplayable, t.written = why, false }

func keyOf(target *relation.Target) []string {
	return list.Map(target.Key, func(i int) string { return target.Table.Columns[i].Name })
}

// seeds reports whether a table's copy should begin with its rows.
func (r *Replay) seeds(t *copied) bool {
	lacksRows := r.lostOf(t) != "" || r.otherSource(t) != "" || t.all(isMode(table.Update))
	return t.exists && !t.keyless && t.unreplayable == "" && t.all(isMode(table.Upsert, table.Update)) && lacksRows
}

var (
	call  = regexp.MustCompile(`([\pL_][\pL\pN_$]*)"?\s*\(`)
	clock = regexp.MustCompile(`(?i)\b(current_(timestamp|date|time)|localtime(stamp)?|(transaction|statement)_timestamp|now)\b`)
)

// checkScript keeps the rows from an entry whose statements depend on, or change, more than its table.
func (r *Replay) checkScript(ctx context.Context, entry int) error {
	spec := &r.live.Tables[entry]
	name, _ := sqlname.ParseName(spec.Name) // The spec is resolved.
	t := r.names[name]
	target, err := catalog.New(r.copy.Store, r.live.Tables).Target(ctx, entry, name)
	if err != nil {
		return err
	}
	text := strings.Join(plan.Split(spec.SQL), ";")
	calls := list.Map(call.FindAllStringSubmatch(text, -1), func(match []string) string { return strings.ToLower(match[1]) })
	var written, read, functions []string
	err = r.copy.Store.Transact(ctx, 0, func(tx pgx.Tx) error {
		script := plan.Script(target)
		for _, sql := range script.SQL {
			if _, err := tx.Conn().PgConn().Prepare(ctx, "", sql, script.Types); err != nil {
				return err
			}
		}
		// Parsing has locked each table that the statements name.
		return tx.QueryRow(ctx, `
			SELECT array_agg(relname::text) FILTER (WHERE mode = 'RowExclusiveLock'), array_agg(c.oid::regclass::text),
				ARRAY(SELECT proname::text FROM pg_proc WHERE lower(proname) = ANY ($2::text[])
					AND (provolatile = 'v' OR provolatile = 's' AND pronamespace <> 'pg_catalog'::regnamespace))
			FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
			WHERE pid = pg_backend_pid() AND c.oid <> to_regclass($1) AND relkind <> 'i' AND relnamespace <> 'pg_catalog'::regnamespace`,
			t.copy.SQL(), calls).Scan(&written, &read, &functions)
	})
	functions = append(functions, clock.FindAllString(text, 1)...)
	switch {
	case err != nil:
		return fmt.Errorf("trying the statements of tables[%d] on a copy of %s: %w", entry, t.live, err)
	case len(read) > 0:
		t.cannotReplay(fmt.Sprintf("its sql uses %s, and a replay has only its own table, by a name without a schema", read[0]))
	case len(functions) > 0:
		t.cannotReplay(fmt.Sprintf("its sql calls %s, which could have effects, or another result now", functions[0]))
	}
	for _, other := range r.tables {
		if other != t && slices.Contains(written, other.live.Table) {
			other.cannotReplay(fmt.Sprintf("the sql of %s writes it too", t.live))
		}
	}
	return nil
}
