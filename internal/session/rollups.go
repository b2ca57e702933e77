package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// CheckRollups binds the configuration's roll-ups, and makes sure that only this group's statements write what they follow.
func (s *Session) CheckRollups(ctx context.Context, targets []*relation.Target) (set *rollup.Set, err error) {
	definitions, _ := rollup.Parse(s.Rollups) // They are resolved.
	faults := []error{s.checkRollupsOfGroups(ctx, definitions, targets)}
	for i, d := range definitions {
		err := s.checkWriters(ctx, d)
		if Passing(err) {
			return nil, err
		}
		faults = append(faults, rollup.At(i, err))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	err = s.Store.Transact(ctx, prepareWait, func(tx pgx.Tx) (err error) {
		set, err = s.Sink.Rollups.Bind(ctx, tx, definitions)
		return err
	})
	return set, err
}

// checkWriters looks at the entries that write a roll-up's tables, and at the role's privileges on those.
func (s *Session) checkWriters(ctx context.Context, d rollup.Definition) error {
	var faults []error
	for _, t := range []struct {
		key, privileges string
		name            sqlname.Name
	}{{"of", "SELECT", d.Of}, {"name", "SELECT INSERT UPDATE DELETE", d.Name}} {
		name, err := qualify(ctx, s.Store.Pool, t.name)
		if err != nil {
			return err
		}
		writers, err := s.writersOf(ctx, name)
		if err != nil {
			return err
		}
		grants, err := s.MissingGrants(ctx, name, strings.Fields(t.privileges)...)
		isNamed := func(spec *table.Spec) bool { return spec.Name != "" }
		switch {
		case err != nil:
			return err
		case t.key == "of" && len(writers) == 0:
			err = fmt.Errorf("no entry of tables writes %s, so there is nothing to follow; name one that an entry does", name)
		case t.key == "of" && slices.ContainsFunc(writers, func(spec *table.Spec) bool { return spec.Mode == table.SQL }):
			err = fmt.Errorf("an entry writes %s in mode sql, whose changes cannot be followed; use another mode, "+
				"or keep the totals in its statements", name)
		case t.key == "name" && (slices.ContainsFunc(writers, isNamed) || s.Store.Owns(name.Schema, name.Table)):
			err = fmt.Errorf("%s is written by an entry of tables, or is Lockstep's own; give the roll-up a table of its own", name)
		case len(grants) > 0:
			err = fmt.Errorf("the role lacks a privilege; run: %s", strings.Join(grants, " "))
		}
		faults = append(faults, setting.Under(err, t.key))
	}
	return errors.Join(faults...)
}

// writersOf returns the entries that may write a table, whose name has its schema.
func (s *Session) writersOf(ctx context.Context, name sqlname.Name) (writers []*table.Spec, err error) {
	bare := sqlname.Name{Table: name.Table}
	found, err := qualify(ctx, s.Store.Pool, bare)
	for i := range s.Tables {
		spec := &s.Tables[i]
		written, _ := sqlname.ParseName(spec.Name) // The spec is resolved.
		names := func(n sqlname.Name) bool { return n == written || spec.NameFrom != "" && s.Program.Allows(i, n) }
		if names(name) || found == name && names(bare) {
			writers = append(writers, spec)
		}
	}
	return writers, err
}

// checkRollupsOfGroups refuses a roll-up of a table that two groups write, whichever of them has it.
func (s *Session) checkRollupsOfGroups(ctx context.Context, definitions []rollup.Definition, targets []*relation.Target) error {
	others, err := s.Store.OtherGroups(ctx)
	if slices.Contains([]string{pg.UndefinedSchema, pg.UndefinedTable, pg.UndefinedColumn, pg.InsufficientPrivilege}, pg.Code(err)) {
		return nil // It is no run, which would have checked Lockstep's tables by now.
	}
	if err != nil {
		return err
	}
	ours := s.Identity(targets).Targets
	for _, other := range others {
		remedy := fmt.Sprintf("let one group write both, or, if %s is retired, run: DELETE FROM %s WHERE consumer_group = '%s'",
			other.Name, s.Store.Table("lockstep_groups").Sanitize(), strings.ReplaceAll(other.Name, "'", "''"))
		theirs, _ := rollup.Parse(other.Rollups) // They were sound when they were stored.
		for _, d := range theirs {
			other.Targets = append(other.Targets, d.Name.String())
			if shared := s.firstAmong(ctx, ours, d); shared != "" {
				return fmt.Errorf("this pipeline writes %s, and the roll-up %s of group %s would not follow; %s", shared, d.Name, other.Name, remedy)
			}
		}
		for i, d := range definitions {
			if shared := s.firstAmong(ctx, other.Targets, d); shared != "" {
				return rollup.At(i, fmt.Errorf("group %s writes %s too, which the roll-up would not follow; %s", other.Name, shared, remedy))
			}
		}
	}
	return nil
}

// firstAmong returns that of a roll-up's tables which is among a group's targets, or "".
func (s *Session) firstAmong(ctx context.Context, targets []string, d rollup.Definition) string {
	named := slices.DeleteFunc(slices.Clone(targets), func(target string) bool { return strings.HasPrefix(target, routedPrefix) })
	// Without an answer a name is compared as it is written, and the next query meets the failure.
	of, _ := qualify(ctx, s.Store.Pool, d.Of)
	name, _ := qualify(ctx, s.Store.Pool, d.Name)
	switch {
	case isAmong(of, targets):
		return of.String()
	case isAmong(name, named):
		return name.String()
	}
	return ""
}

// DeclareRollups makes the configuration's roll-ups the group's, once [Session.RecordStart] has
// passed. Filling a new one takes as long as reading its table.
func (s *Session) DeclareRollups(ctx context.Context) error {
	return s.Sink.Rollups.Declare(ctx, s.Rollups)
}
