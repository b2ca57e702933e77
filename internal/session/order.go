package session

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// NeedsOrder reports whether the order of a topic's records can change the result. targets are those known at the start.
func (p *Pipeline) NeedsOrder(topic string, targets []*relation.Target) bool {
	return p.Hook != nil || p.anyEntry(topic, targets, func(spec *table.Spec, t *relation.Table) bool {
		switch spec.Mode {
		case table.Insert:
			return spec.OnConflict == table.Ignore || spec.OnConflict == table.SkipRecord
		case table.Aggregate:
			return t == nil || t.Checked || t.Triggers || slices.Contains(slices.Collect(maps.Values(spec.Aggregate)), table.Last)
		}
		return true
	})
}

// MayWrite reports whether a topic's records could change any of some relations.
func (p *Pipeline) MayWrite(topic string, targets []*relation.Target, relations []int64) bool {
	return p.Hook != nil || p.anyEntry(topic, targets, func(spec *table.Spec, t *relation.Table) bool {
		return t == nil || spec.Mode == table.SQL || t.Triggers && t.SeesStatement ||
			slices.ContainsFunc(t.Relations, func(oid int64) bool { return slices.Contains(relations, oid) })
	})
}

// anyEntry reports whether an entry that takes a topic meets a condition. Its table is nil if that is not among targets.
func (p *Pipeline) anyEntry(topic string, targets []*relation.Target, meets func(*table.Spec, *relation.Table) bool) bool {
	for i := range p.Tables {
		spec := &p.Tables[i]
		if !TakesTopic(spec, topic) {
			continue
		}
		var known *relation.Table
		if n := slices.IndexFunc(targets, func(t *relation.Target) bool { return spec.Name != "" && t.Spec.Name == spec.Name }); n >= 0 {
			known = targets[n].Table
		}
		if meets(spec, known) {
			return true
		}
	}
	return false
}

// Menders returns the relations in which a change could mend a broken foreign key, or none if there is no such key.
func (s *Session) Menders(ctx context.Context, key gate.Constraint) ([]int64, error) {
	rows, _ := s.Pool.Query(ctx, `
		SELECT coalesce(part.relid, side.id)::oid::bigint
		FROM pg_constraint c JOIN pg_class r ON r.oid = c.conrelid JOIN pg_namespace n ON n.oid = r.relnamespace,
			LATERAL (SELECT c.confrelid UNION SELECT c.conrelid WHERE $4) side(id) LEFT JOIN pg_partition_tree(side.id) part ON true
		WHERE c.contype = 'f' AND (n.nspname, r.relname, c.conname) = ($1, $2, $3)`, key.Schema, key.Table, key.Name, key.OnParent)
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}
