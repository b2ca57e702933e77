package mapping

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// MissingPaths names each path of an expression that finds nothing in any of the
// records that the expression is for. Such a path gives null, and may be a slip.
func (p *Program) MissingPaths(ctx context.Context, formats *format.Set, records []record.Record) error {
	s := pathSearch{Mapper: p.NewMapper(formats), found: map[*formula]map[string]bool{}}
	for i := range records {
		if !s.openRow(ctx, &records[i]) {
			continue
		}
		for _, e := range p.entries {
			if e.takesTopic(records[i].Topic) {
				s.probeEntry(e)
			}
		}
	}
	var faults []error
	for _, e := range p.entries {
		for _, f := range e.formulas() {
			faults = append(faults, setting.Under(s.missing(f), "tables", strconv.Itoa(e.index)))
		}
	}
	return errors.Join(faults...)
}

type pathSearch struct {
	*Mapper
	found map[*formula]map[string]bool
}

// openRow puts a record's row in scope, and reports whether it has one.
func (s pathSearch) openRow(ctx context.Context, rec *record.Record) bool {
	s.message.reset(ctx, rec)
	s.scope.Record, s.spent = rec, 0
	if s.config.Func != nil && (s.message.call(s.config.Func) != nil || s.message.skipped || len(s.message.emissions) > 0) {
		return false
	}
	if s.readChange() != nil || s.change.row.Kind == record.Absent {
		return false
	}
	if s.scope.Before.Kind != record.Object {
		// That a new row had no earlier one says nothing of a path.
		s.scope.Before = record.Value{Kind: record.Unavailable}
	}
	s.scope.Value = s.change.row
	return true
}

func (s pathSearch) probeEntry(e *entry) {
	if !e.where.uses(needsItem) && !s.probeWhere(e) {
		return
	}
	if e.each == nil {
		s.probe(e, e.formulas()...)
		return
	}
	s.probe(e, e.each)
	items, _ := s.items(e) // A record that is rejected has none.
	for i := range items {
		s.scope.Item, s.scope.Index = items[i], i
		if s.probeWhere(e) {
			s.probe(e, e.formulas()...)
		}
	}
}

// probeWhere reports whether the entry's other expressions are for the row in scope.
func (s pathSearch) probeWhere(e *entry) bool {
	if e.where != nil {
		s.probe(e, e.where)
	}
	ok, _ := s.passes(e)
	return ok
}

func (s pathSearch) probe(e *entry, formulas ...*formula) {
	for _, f := range formulas {
		if s.found[f] == nil {
			s.found[f] = map[string]bool{}
		}
		if s.prepare(e, f) == nil {
			f.Probe(&s.scope, s.found[f])
			s.spent += s.scope.Spent()
		}
	}
}

func (s pathSearch) missing(f *formula) error {
	var faults []error
	for _, path := range slices.Sorted(maps.Keys(s.found[f])) {
		if !s.found[f][path] {
			problem := "no sampled record has " + path + "; correct the path, unless that field is seldom there"
			faults = append(faults, &setting.Error{Path: f.setting, Problem: problem})
		}
	}
	return errors.Join(faults...)
}
