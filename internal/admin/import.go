package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/checkpoint"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
)

// An Origin is where another job has left its offsets: a [FromGroup], a
// [FromCheckpoint] or a [FromTable].
type Origin interface {
	// read also tells the mover what the history and the operator should know.
	read(ctx context.Context, m *mover) (nextOffsets, error)
}

// ImportOffsets is [Admin.SetOffsets] to where another job, now stopped, has
// got. Each configured partition that holds records needs an offset, from there
// or stored already.
func (a Console) ImportOffsets(ctx context.Context, origin Origin, options MoveOptions) (MovePlan, error) {
	return a.moveOffsets(ctx, options, func(m *mover) (nextOffsets, error) {
		m.imported = true
		next, err := origin.read(ctx, m)
		if err != nil {
			return nil, err
		}
		var unread []offsets.Partition
		for _, partition := range slices.SortedFunc(maps.Keys(next), offsets.Partition.Compare) {
			if !m.Kafka.Wants(partition.Topic, partition.Number) {
				unread = append(unread, partition)
				delete(next, partition)
			} else if next[partition] < 0 || !m.topology.Has(partition) {
				return nil, fmt.Errorf("%w: %s has no offset %d in %s; check that the other job read this cluster",
					kafka.ErrPosition, partition, next[partition], m.Kafka)
			}
		}
		if len(unread) > 0 {
			m.note("The other job also read %s, which this configuration does not.", session.SomePartitions(unread))
		}
		if len(next) == 0 {
			return nil, fmt.Errorf("%w: the other job has left no offset for any partition that this configuration reads; "+
				"check its name, and kafka.topics", kafka.ErrPosition)
		}
		return next, m.addEmpty(ctx, next)
	})
}

// addEmpty adds the partitions that have no offset because they hold nothing to read.
func (m *mover) addEmpty(ctx context.Context, next nextOffsets) error {
	bounds, err := m.Cluster.Bounds(ctx, m.partitions, false)
	for partition, log := range bounds {
		if _, found := next[partition]; !found && m.rows[partition] == nil && log.Low == log.High {
			next[partition] = log.Low
		}
	}
	return err
}

func (m *mover) note(format string, args ...any) {
	m.plan.Notes = append(m.plan.Notes, fmt.Sprintf(format, args...))
}

// FromGroup is the name of a Kafka consumer group that has no members left.
type FromGroup string

func (g FromGroup) read(ctx context.Context, m *mover) (nextOffsets, error) {
	m.why = fmt.Sprintf("imported from Kafka group %s", g)
	m.note("If the job crashed, its commits trail its writes, and the difference is written again. " +
		"To be sure, start it and stop it cleanly.")
	return m.Cluster.Committed(ctx, string(g))
}

// FromCheckpoint is the checkpoint folder of a Spark Structured Streaming query.
type FromCheckpoint string

func (dir FromCheckpoint) read(ctx context.Context, m *mover) (nextOffsets, error) {
	found, err := checkpoint.Read(string(dir))
	if err != nil {
		return nil, err
	}
	m.why = fmt.Sprintf("imported from batch %d of Spark checkpoint %q", found.Batch, dir)
	m.note("Batch %d is the last that Spark committed.", found.Batch)
	logs, err := m.Cluster.Bounds(ctx, m.partitions, false)
	if err != nil {
		return nil, err
	}
	var begun []offsets.Partition
	for _, partition := range m.partitions {
		next, read := found.Committed[partition]
		if found.Begun[partition] > next {
			begun = append(begun, partition)
		}
		if read && logs[partition].High > next {
			m.unsure = append(m.unsure, partition)
		}
	}
	if len(m.unsure) > 0 {
		m.note("Records follow in %s. Under Trigger.RealTime, Trigger.Continuous or asynchronous progress tracking, Spark may have "+
			"written some of them, and its checkpoint does not tell whether it ran so. Otherwise only a batch that was begun can have.",
			session.SomePartitions(m.unsure))
	}
	m.unsure = append(m.unsure, begun...)
	if len(begun) > 0 {
		m.note("A later batch was begun, and may have written records of %s up to %s. To be sure, let Spark finish it, and import again.",
			session.SomePartitions(begun), nextOffsets(found.Begun).position())
	}
	if found.Stateful {
		m.note("The query keeps state. What it has read but not yet written, such as an open window, is not carried over.")
	}
	return found.Committed, nil
}

// OffsetIs says what the offsets in a table stand for.
type OffsetIs string

const (
	// NextOffset is the first record that has not been written.
	NextOffset OffsetIs = "next"
	// LastOffset is the last record that has been.
	LastOffset OffsetIs = "last"
)

// FromTable is a table or view of the pipeline's database in which a job has
// kept its offsets. Names are written as in SQL.
type FromTable struct {
	Name string
	// OffsetIs is required: a wrong guess doubles or skips a record in every partition.
	OffsetIs OffsetIs
	// Where is an SQL condition that picks the job's rows. It runs read-only.
	Where string
	// Highest takes the highest of a partition's offsets. Otherwise they must agree.
	Highest bool
	// The columns are found by their usual names, unless these say.
	TopicColumn, PartitionColumn, OffsetColumn string
}

// The usual names of the columns, in lower case and without underscores.
var (
	usualTopic     = regexp.MustCompile(`^(kafka|connect|source)?topic(name)?$`)
	usualPartition = regexp.MustCompile(`^(kafka|connect|source|topic)?part(ition)?(id|no|num|number)?$`)
	usualOffset    = regexp.MustCompile(`^(kafka|connect|source|topic|partition)?(next|last|until|end|current|max)?(committed|processed|read)?off(sets?)?(value)?$`)
)

func (t FromTable) read(ctx context.Context, m *mover) (nextOffsets, error) {
	name, err := sqlname.ParseName(t.Name)
	if err != nil {
		return nil, session.WrongSetup(err)
	}
	if t.OffsetIs != NextOffset && t.OffsetIs != LastOffset {
		return nil, session.WrongSetup(errors.New("--offset-is must say what the table's offsets are: " +
			"next, the first record not yet written, or last, the last one written"))
	}
	m.why = fmt.Sprintf("imported from table %s", name)
	next := nextOffsets{}
	err = pgx.BeginTxFunc(ctx, m.Pool, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		query, err := t.query(ctx, tx, name, m)
		if err != nil {
			return err
		}
		var partition offsets.Partition
		var lowest, highest int64
		// This mode takes one statement only, whatever the pool's default.
		rows, _ := tx.Query(ctx, query, pgx.QueryExecModeExec)
		_, err = pgx.ForEachRow(rows, []any{&partition.Topic, &partition.Number, &lowest, &highest}, func() error {
			if lowest != highest && !t.Highest && m.Kafka.Wants(partition.Topic, partition.Number) {
				return fmt.Errorf("it has offsets from %d to %d for %s; "+
					"pick one job's rows with --where or, if it has a row for each record or batch, add --highest",
					lowest, highest, partition)
			}
			next[partition] = highest
			if t.OffsetIs == LastOffset {
				next[partition]++
			}
			return nil
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading offsets from %s: %w", name, err)
	}
	return next, nil
}

// query returns the statement for each partition's lowest and highest offset.
func (t FromTable) query(ctx context.Context, tx pgx.Tx, name sqlname.Name, m *mover) (string, error) {
	rows, _ := tx.Query(ctx, `
		SELECT attname::text FROM pg_attribute
		WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, name.SQL())
	columns, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return "", err
	}
	topic, topicErr := offsetsColumn(columns, "topic", t.TopicColumn, usualTopic)
	partition, partitionErr := offsetsColumn(columns, "partition", t.PartitionColumn, usualPartition)
	offset, offsetErr := offsetsColumn(columns, "offset", t.OffsetColumn, usualOffset)
	mentionsTopic := func(column string) bool { return strings.Contains(strings.ToLower(column), "topic") }
	if named := m.Kafka.Named(); t.TopicColumn == "" && len(named) == 1 && !slices.ContainsFunc(columns, mentionsTopic) {
		topic, topicErr = "'"+named[0]+"'", nil // A topic's name has no quotes.
	}
	if err := cmp.Or(topicErr, partitionErr, offsetErr); err != nil {
		return "", session.WrongSetup(err)
	}
	m.note("Topic, partition and %s offset are %s, %s and %s of %s.", t.OffsetIs, topic, partition, offset, name)
	return fmt.Sprintf("SELECT %[1]s::text, %[2]s::int, min(%[3]s::bigint), max(%[3]s::bigint) FROM %[4]s "+
		"WHERE (%[1]s, %[2]s, %[3]s) IS NOT NULL AND (%[5]s\n) GROUP BY 1, 2",
		topic, partition, offset, name.SQL(), cmp.Or(t.Where, "true")), nil
}

// offsetsColumn returns, quoted, the column that is given, or else the only one with a usual name.
func offsetsColumn(columns []string, role, given string, usual *regexp.Regexp) (string, error) {
	matches := func(column string) bool {
		return usual.MatchString(strings.ReplaceAll(strings.ToLower(column), "_", ""))
	}
	if given != "" {
		name, err := sqlname.ParseIdentifier(given)
		if err != nil {
			return "", err
		}
		matches = func(column string) bool { return column == name }
	}
	found := list.Filter(columns, matches)
	if len(found) != 1 {
		return "", fmt.Errorf("cannot tell which column is the %s; name one of %s with --%[1]s-column",
			role, strings.Join(list.Map(columns, sqlname.Spell), ", "))
	}
	return sqlname.Quote(found[0]), nil
}
