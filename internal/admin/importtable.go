package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
)

// OffsetIs says what the offsets in a table stand for.
type OffsetIs string

// The choices for [FromTable.OffsetIs].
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
	found := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !matches(column) })
	if len(found) != 1 {
		return "", fmt.Errorf("cannot tell which column is the %s; name one of %s with --%[1]s-column",
			role, strings.Join(list.Map(columns, sqlname.Spell), ", "))
	}
	return sqlname.Quote(found[0]), nil
}
