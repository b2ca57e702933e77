package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// A truncate comes on one partition, and the others may be short of it or past it. It waits for the
// first, and sends the second back to it, since it removes what their later records have written.

const truncateRemedy = "set on_truncate: skip, and once Lockstep has caught up delete the rows that the source no longer has"

// mostTies bounds the records of one millisecond that are read to place a truncate.
const mostTies = 100_000

// checkTruncate reports whether a truncate on one of several partitions must be placed among the others, and fails if it cannot be.
func (s *Session) checkTruncate(topic string, rows []relation.Row) (gated bool, err error) {
	if s.Kafka.TransactionTopic != "" {
		return false, nil
	}
	wouldDouble := func(spec *table.Spec, _ *relation.Table) bool {
		isEmptied := func(row relation.Row) bool { return row.Op == relation.Truncate && row.Target.Spec == spec }
		return !spec.Mode.Idempotent() && (spec.NameFrom != "" || spec.Mode == table.SQL || !slices.ContainsFunc(rows, isEmptied))
	}
	if s.Hook != nil || s.anyEntry(topic, nil, wouldDouble) {
		return false, errors.New("it truncates a table, and the later records of the topic's several partitions cannot be applied again, " +
			"as they also feed a hook or a table that would get them twice; " + truncateRemedy)
	}
	return true, nil
}

// LocateTruncate returns the first offset of each of others that comes after a truncate. Its error may be a [hold.Error].
func (s *Session) LocateTruncate(
	ctx context.Context, at offsets.Position, others []offsets.Partition,
) (map[offsets.Partition]int64, error) {
	lookup := s.Cluster.NewLookup()
	defer lookup.Close()
	truncate, err := lookup.Record(ctx, at)
	if err != nil {
		return nil, err
	}
	if truncate == nil {
		return nil, hold.Errorf(hold.Setup, "it truncates a table, and Kafka no longer has it; %s", truncateRemedy)
	}
	millis := truncate.Timestamp.UnixMilli()
	if millis < 0 {
		return nil, hold.Errorf(hold.Setup, "it truncates a table, and has no timestamp to place it among other partitions; %s", truncateRemedy)
	}
	located, err := s.Cluster.OffsetsAt(ctx, others, millis)
	if err != nil {
		return nil, err
	}
	later, err := s.Cluster.OffsetsAt(ctx, others, millis+1)
	if err != nil {
		return nil, err
	}
	ties := map[offsets.Partition]kafka.Bounds{}
	for _, p := range others {
		ties[p] = kafka.Bounds{Low: located[p], High: later[p]}
	}
	records, err := s.Cluster.Sample(ctx, ties, mostTies, kafka.Oldest)
	if err != nil {
		return nil, err
	}
	// Timestamps cannot order the records of the truncate's own millisecond, and Debezium sends many at once.
	for _, rec := range slices.DeleteFunc(records, func(rec record.Record) bool { return rec.Value == nil }) {
		order, err := s.compareChanges(ctx, &rec, truncate)
		if err != nil {
			return nil, err
		}
		if order < 0 {
			located[offsets.Partition{Topic: rec.Topic, Number: rec.Partition}] = rec.Offset + 1
		}
	}
	return located, nil
}

// compareChanges orders two changes of one table by their place in the source's log, or else by when Debezium read them.
func (s *Session) compareChanges(ctx context.Context, change, truncate *record.Record) (int, error) {
	var envelopes [2]record.Value
	for i, rec := range []*record.Record{change, truncate} {
		err := s.Formats.Decoder(s.Format.Value, format.ValuePart).Decode(ctx, &envelopes[i], rec.Topic, rec.Value, rec.Headers)
		if _, bad := errors.AsType[*record.Reject](err); bad || err == nil && envelopes[i].Kind == record.Null {
			return 0, nil // It writes no row, on either side.
		} else if err != nil {
			return 0, fmt.Errorf("placing a truncate: %w", err)
		}
	}
	a, b := placeOfChange(envelopes[0]), placeOfChange(envelopes[1])
	for i := range a {
		if a[i] != 0 && b[i] != 0 && a[i] != b[i] {
			return cmp.Compare(a[i], b[i]), nil
		}
	}
	return 0, hold.Errorf(hold.Setup, "it truncates a table, and nothing tells whether record %d of partition %d, "+
		"of the same millisecond, came before it; %s", change.Offset, change.Partition, truncateRemedy)
}

// placeOfChange returns what orders a change, the surest first. What it lacks is 0.
func placeOfChange(envelope record.Value) (place [4]int64) {
	lsn := envelope.Field("source").Field("lsn")
	for i, v := range []record.Value{lsn, envelope.Field("ts_ns"), envelope.Field("ts_us"), envelope.Field("ts_ms")} {
		place[i] = v.Int
		if v.Kind == record.Number {
			place[i], _ = strconv.ParseInt(v.Text, 10, 64) // Anything else orders nothing.
		}
	}
	return place
}
