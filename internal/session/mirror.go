package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// ErrManyMarkerPartitions is the fault of a transaction topic that has more than one.
var ErrManyMarkerPartitions = errors.New("the transaction topic has several partitions, so it cannot tell the order of the commits; " +
	"have Debezium write a new one with a single partition, by its setting topic.transaction, and take a new snapshot")

// CheckMirror reports what would keep the tables from following the source's order. named are the targets known at the start.
func (s *Session) CheckMirror(ctx context.Context, named []*relation.Target, partitions []offsets.Partition) error {
	var faults []error
	switch topic := s.Kafka.TransactionTopic; {
	case slices.Contains(partitions, offsets.Partition{Topic: topic, Number: 1}):
		faults = append(faults, setting.Under(ErrManyMarkerPartitions, "kafka", "transaction_topic"))
	case topic == "" && !s.Replica && s.Format.Envelope == format.Debezium:
		faults = append(faults, s.checkCascades(ctx, named, partitions))
	}
	if s.Replica {
		faults = append(faults, s.checkReplicaRole(ctx))
	}
	return errors.Join(faults...)
}

func (s *Session) checkReplicaRole(ctx context.Context) error {
	err := s.Store.Transact(ctx, 0, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SET LOCAL session_replication_role = replica`)
		return err
	})
	if pg.Code(err) == pg.InsufficientPrivilege {
		return setting.Errorf("postgres.session_replication_role",
			"may be set only by a superuser or, from PostgreSQL 15 on, after GRANT SET ON PARAMETER session_replication_role TO %s",
			pgx.Identifier{s.Pool.Config().ConnConfig.User}.Sanitize())
	}
	return err
}

// checkCascades refuses a foreign key by which a parent's delete, read late, would change a child that was written after it.
func (s *Session) checkCascades(ctx context.Context, named []*relation.Target, partitions []offsets.Partition) error {
	targets, err := s.ExistingTargets(ctx, named)
	if err != nil {
		return err
	}
	rows, _ := s.Pool.Query(ctx, `
		SELECT conrelid::bigint, confrelid::bigint, quote_ident(conname) FROM pg_constraint
		WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND conparentid = 0 ORDER BY conname`)
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Child, Parent int64
		Name          string
	}])
	writers := func(oid int64) []*relation.Target {
		return list.Filter(targets, func(t *relation.Target) bool {
			return t.Spec.Mode != table.SQL && slices.Contains(t.Table.Relations, oid)
		})
	}
	for _, key := range keys {
		for _, parent := range writers(key.Parent) {
			for _, child := range writers(key.Child) {
				if deletesRows(parent.Spec) && !shareOrder(parent.Spec, child.Spec, partitions) {
					return setting.Under(fmt.Errorf("is needed: foreign key %s lets a delete from %s change %s, and different partitions feed the two, "+
						"so rows would be lost; name Debezium's transaction topic (provide.transaction.metadata=true), "+
						"or set postgres.session_replication_role: replica, under which no foreign keys or triggers fire",
						key.Name, parent.Table.Name, child.Table.Name), "kafka", "transaction_topic")
				}
			}
		}
	}
	return err
}

func deletesRows(spec *table.Spec) bool {
	return spec.Mode.Keyed() && spec.OnDelete.Action != table.Ignore && len(spec.OnDelete.Set) == 0 || spec.OnTruncate == table.TruncateRows
}

// shareOrder reports whether a child's rows come from one partition with its parent's, or from the very same records.
func shareOrder(parent, child *table.Spec, partitions []offsets.Partition) bool {
	feeding := func(spec *table.Spec) []offsets.Partition {
		return list.Filter(partitions, func(p offsets.Partition) bool { return TakesTopic(spec, p.Topic) })
	}
	sameRecords := parent != child && parent.NameFrom == "" && child.NameFrom == "" && (child.Each != "" || child.Where == parent.Where)
	return slices.Equal(feeding(parent), feeding(child)) && (len(feeding(parent)) == 1 || sameRecords)
}
