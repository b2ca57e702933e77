package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/table"
)

// CheckTargets binds and checks each entry whose table is known beforehand.
func (s *Session) CheckTargets(ctx context.Context) (targets []*relation.Target, err error) {
	tables := catalog.New(s.Store, s.Tables)
	var faults []error
	for entry, spec := range s.Tables {
		if spec.Name == "" {
			continue
		}
		at := []string{"tables", strconv.Itoa(entry)}
		name, _ := sqlname.ParseName(spec.Name) // The spec is resolved.
		target, err := tables.Target(ctx, entry, name)
		if _, placed := errors.AsType[*setting.Error](err); placed {
			faults = append(faults, err)
			continue
		}
		if err == nil {
			targets = append(targets, target)
			err = errors.Join(s.Program.Check(entry, target), s.CheckWritable(ctx, target))
		} else {
			at = append(at, "name")
		}
		if Passing(err) {
			return nil, err
		}
		if !spec.Create || !errors.Is(err, relation.ErrNoTable) {
			faults = append(faults, setting.Under(err, at...))
		}
	}
	return targets, errors.Join(faults...)
}

// Identity is what the group remembers of this pipeline.
func (s *Session) Identity(targets []*relation.Target) offsetstore.Pipeline {
	var names []string
	for i := range s.Tables {
		spec := &s.Tables[i]
		// As written too, since a table that `create` makes is not there to be resolved at first.
		if name, err := sqlname.ParseName(spec.Name); spec.Create && err == nil {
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
	return offsetstore.Pipeline{Targets: slices.Compact(names), GoCode: s.RunsGoCode()}
}

// Discover returns what Kafka has and the partitions to read, once [Session.CheckTopics] has passed.
func (s *Session) Discover(ctx context.Context, stored []offsets.State) (kafka.Topology, []offsets.Partition, error) {
	topology, partitions, err := s.Cluster.Discover(ctx, s.RelayTopic)
	if err == nil {
		err = s.CheckTopics(topology, stored)
	}
	return topology, partitions, err
}

// CheckTopics reports the topics that we may not read, and the named ones that
// Kafka lacks. One that the group has read before is lost data, which holds.
func (s *Session) CheckTopics(topology kafka.Topology, stored []offsets.State) error {
	var faults []error
	for _, topic := range slices.Sorted(maps.Keys(topology.Topics)) {
		if topology.Topics[topic].Forbidden {
			faults = append(faults, setting.Errorf("kafka", "the client may not read topic %s; grant it Read", topic))
		}
	}
	for _, topic := range s.Kafka.Named() {
		if slices.ContainsFunc(stored, func(state offsets.State) bool { return state.Topic == topic }) {
			continue
		}
		found, exists := topology.Topics[topic]
		numbers, fixed := s.Kafka.Partitions[topic]
		at := []string{"kafka", "topics", strconv.Itoa(slices.Index(s.Kafka.Topics, topic))}
		if fixed {
			at = []string{"kafka", "partitions", topic}
		} else if topic == s.Kafka.TransactionTopic {
			at = []string{"kafka", "transaction_topic"}
		}
		if !exists {
			names, _ := s.Cluster.TopicNames() // Only for the suggestion.
			faults = append(faults, setting.Under(fmt.Errorf("%s has no topic %s; create it, or correct the name%s",
				s.Kafka, topic, setting.Suggest(topic, names)), at...))
		} else if fixed && slices.Max(numbers) >= found.Partitions {
			faults = append(faults, setting.Under(fmt.Errorf("the topic has only the partitions 0 to %d", found.Partitions-1), at...))
		}
	}
	return errors.Join(faults...)
}

// CheckFirstStart refuses to begin, unasked, on tables that may already hold
// these very records.
func (s *Session) CheckFirstStart(ctx context.Context, db pg.Querier, targets []*relation.Target) error {
	if !s.Kafka.Start.IsZero() {
		return nil
	}
	routed, err := s.RoutedTargets(ctx, db)
	if err != nil {
		return err
	}
	for _, target := range slices.Concat(targets, routed) {
		if target.Spec.Mode.Idempotent() {
			continue
		}
		name := target.Table.Name
		filled, err := HasRows(ctx, db, target.Table)
		if err != nil {
			return err
		}
		if filled {
			return WrongSetup(setting.Errorf("kafka.start",
				"must be written out: group %s has no stored offsets, and %s already has rows, which reading the topic from its beginning "+
					"could double; set it to earliest or latest, or use `lockstep offsets import`", s.Group, name))
		}
	}
	return nil
}

// HasRows goes by the size of a table that the role may not read.
func HasRows(ctx context.Context, db pg.Querier, t *relation.Table) (filled bool, err error) {
	var readable bool
	err = db.QueryRow(ctx, `SELECT has_table_privilege($1, 'SELECT'), sum(pg_relation_size(id::oid)) > 0 FROM unnest($2::bigint[]) id`,
		t.Name.SQL(), t.Relations).Scan(&readable, &filled)
	if err == nil && readable {
		err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+t.Name.SQL()+`)`).Scan(&filled)
	}
	return filled, err
}

// TakesTopic reports whether records of a topic may reach an entry.
func TakesTopic(spec *table.Spec, topic string) bool {
	return len(spec.Topics) == 0 || slices.Contains(spec.Topics, topic)
}

// ExistingTargets adds to the named targets the tables that name_from may choose.
func (s *Session) ExistingTargets(ctx context.Context, named []*relation.Target) ([]*relation.Target, error) {
	routed, err := s.RoutedTargets(ctx, s.Pool)
	return slices.Concat(named, routed), err
}

// RoutedTargets returns, with only a name and an OID, the existing tables that name_from may choose.
func (s *Session) RoutedTargets(ctx context.Context, db pg.Querier) (targets []*relation.Target, err error) {
	if !slices.ContainsFunc(s.Tables, func(spec table.Spec) bool { return spec.NameFrom != "" }) {
		return nil, nil
	}
	var schemas, names []string
	var oids []int64
	var visible []bool
	err = db.QueryRow(ctx, `
		SELECT array_agg(nspname::text), array_agg(relname::text), array_agg(c.oid::bigint), array_agg(pg_table_is_visible(c.oid))
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v') AND nspname !~ '^pg_|^lockstep_replay_|^information_schema$' AND has_schema_privilege(n.oid, 'USAGE')`).
		Scan(&schemas, &names, &oids, &visible)
	for entry := range s.Tables {
		spec := &s.Tables[entry]
		for i := range names {
			name := sqlname.Name{Schema: schemas[i], Table: names[i]}
			allowed := s.Program.Allows(entry, name) || visible[i] && s.Program.Allows(entry, sqlname.Name{Table: name.Table})
			isRollup := func(spec table.Rollup) bool {
				written, _ := sqlname.ParseName(spec.Name) // The spec is resolved.
				return written == name || visible[i] && written == sqlname.Name{Table: name.Table}
			}
			if allowed && !s.Store.Owns(name.Schema, name.Table) && !slices.ContainsFunc(s.Rollups, isRollup) {
				targets = append(targets, &relation.Target{Spec: spec, Table: &relation.Table{Name: name, Relations: oids[i : i+1]}})
			}
		}
	}
	return targets, err
}
