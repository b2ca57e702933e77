package etl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

// checkTargets binds and checks each entry whose table is known beforehand.
func (s *session) checkTargets(ctx context.Context) (targets []*relation.Target, err error) {
	tables := catalog.New(s.store, s.config.Tables)
	var faults []error
	for entry, spec := range s.config.Tables {
		if spec.Name == "" {
			continue
		}
		at := []string{"tables", strconv.Itoa(entry)}
		name, _ := table.ParseName(spec.Name) // The spec is resolved.
		target, err := tables.Target(ctx, entry, name)
		if _, placed := errors.AsType[*setting.Error](err); placed {
			faults = append(faults, err)
			continue
		}
		if err == nil {
			targets = append(targets, target)
			err = errors.Join(s.program.Check(entry, target), txsink.Check(ctx, s.store, target))
		} else {
			at = append(at, "name")
		}
		if passing(err) {
			return nil, err
		}
		if !spec.Create || !errors.Is(err, relation.ErrNoTable) {
			faults = append(faults, setting.Under(err, at...))
		}
	}
	return targets, errors.Join(faults...)
}

// identity is what the group remembers of this pipeline.
func (s *session) identity(targets []*relation.Target) offsets.Pipeline {
	var names []string
	for i := range s.config.Tables {
		spec := &s.config.Tables[i]
		// As written too, since a table that `create` makes is not there to be resolved at first.
		if name, err := table.ParseName(spec.Name); spec.Create && err == nil {
			names = append(names, name.String())
		} else if spec.NameFrom != "" {
			names = append(names, routedPrefix+spec.Allow)
		}
	}
	for _, target := range targets {
		names = append(names, target.Table.Name.String())
	}
	if len(names) == 0 {
		names = []string{"a Go hook"}
	}
	slices.Sort(names)
	return offsets.Pipeline{Targets: slices.Compact(names), GoCode: s.config.Transform != nil || s.config.Hook != nil}
}

// checkTopics reports the topics that we may not read, and the named ones that
// Kafka lacks. One that the group has read before is lost data, which holds.
func (s *session) checkTopics(topology kafka.Topology, stored []offsets.State) error {
	var faults []error
	for _, topic := range slices.Sorted(maps.Keys(topology.Topics)) {
		if topology.Topics[topic].Forbidden {
			faults = append(faults, setting.Errorf("kafka", "the client may not read topic %s; grant it Read", topic))
		}
	}
	for _, topic := range s.config.Kafka.Named() {
		if slices.ContainsFunc(stored, func(state offsets.State) bool { return state.Topic == topic }) {
			continue
		}
		found, exists := topology.Topics[topic]
		numbers, fixed := s.config.Kafka.Partitions[topic]
		at := []string{"kafka", "topics", strconv.Itoa(slices.Index(s.config.Kafka.Topics, topic))}
		if fixed {
			at = []string{"kafka", "partitions", topic}
		}
		if !exists {
			names, _ := s.cluster.TopicNames() // Only for the suggestion.
			faults = append(faults, setting.Under(fmt.Errorf("%s has no topic %s; create it, or correct the name%s", &s.config.Kafka, topic, setting.Suggest(topic, names)), at...))
		} else if fixed && slices.Max(numbers) >= found.Partitions {
			faults = append(faults, setting.Under(fmt.Errorf("the topic has only the partitions 0 to %d", found.Partitions-1), at...))
		}
	}
	return errors.Join(faults...)
}

// checkFirstStart refuses to begin, unasked, on tables that may already hold
// these very records.
func (s *session) checkFirstStart(ctx context.Context, db pg.Querier, targets []*relation.Target) error {
	if !s.config.Kafka.Start.IsZero() {
		return nil
	}
	routed, err := s.routedTargets(ctx, db)
	if err != nil {
		return err
	}
	for _, target := range slices.Concat(targets, routed) {
		if target.Spec.Mode.Idempotent() {
			continue
		}
		name := target.Table.Name
		filled, err := hasRows(ctx, db, target.Table)
		if err != nil {
			return err
		}
		if filled {
			return setupError{setting.Errorf("kafka.start", "must be written out: group %s has no stored offsets, and %s already has rows, which reading the topic from its beginning could double; set it to earliest or latest, or use `lockstep offsets import`", s.config.Group, name)}
		}
	}
	return nil
}

// hasRows goes by the size of a table that the role may not read.
func hasRows(ctx context.Context, db pg.Querier, t *relation.Table) (filled bool, err error) {
	var readable bool
	err = db.QueryRow(ctx, `SELECT has_table_privilege($1, 'SELECT'), sum(pg_relation_size(id::oid)) > 0 FROM unnest($2::bigint[]) id`,
		t.Name.SQL(), t.Relations).Scan(&readable, &filled)
	if err == nil && readable {
		err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+t.Name.SQL()+`)`).Scan(&filled)
	}
	return filled, err
}

// takesTopic reports whether records of a topic may reach an entry.
func takesTopic(spec *Table, topic string) bool {
	return len(spec.Topics) == 0 || slices.Contains(spec.Topics, topic)
}

// existingTargets adds to the named targets the tables that name_from may choose.
func (s *session) existingTargets(ctx context.Context, named []*relation.Target) ([]*relation.Target, error) {
	routed, err := s.routedTargets(ctx, s.pool)
	return slices.Concat(named, routed), err
}

// routedTargets returns, with only a name and an OID, the existing tables that name_from may choose.
func (s *session) routedTargets(ctx context.Context, db pg.Querier) (targets []*relation.Target, err error) {
	if !slices.ContainsFunc(s.config.Tables, func(spec Table) bool { return spec.NameFrom != "" }) {
		return nil, nil
	}
	var schemas, names []string
	var oids []int64
	var visible []bool
	err = db.QueryRow(ctx, `
		SELECT array_agg(nspname::text), array_agg(relname::text), array_agg(c.oid::bigint), array_agg(pg_table_is_visible(c.oid))
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v') AND nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(n.oid, 'USAGE')`).
		Scan(&schemas, &names, &oids, &visible)
	for entry := range s.config.Tables {
		spec := &s.config.Tables[entry]
		for i := range names {
			name := table.Name{Schema: schemas[i], Table: names[i]}
			if allowed := s.program.Allows(entry, name) || visible[i] && s.program.Allows(entry, table.Name{Table: name.Table}); allowed && !s.store.Owns(name.Schema, name.Table) {
				targets = append(targets, &relation.Target{Spec: spec, Table: &relation.Table{Name: name, Relations: oids[i : i+1]}})
			}
		}
	}
	return targets, err
}
