package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/recordfile"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Selection picks some of a pipeline's records. Only Count is required.
type Selection struct {
	Topic     string
	Partition *int32
	// Offset is the first to read, in each partition that is picked.
	Offset *int64
	Count  int
}

// Sample reads a few records from Kafka, and moves no position. Without an
// offset they are those that Run would read next, or else the newest.
func (a Console) Sample(ctx context.Context, selection Selection) ([]record.Record, error) {
	s, err := a.open()
	if err != nil {
		return nil, err
	}
	defer s.Close()
	stored, err := s.storedStates(ctx)
	if err != nil {
		return nil, err
	}
	_, partitions, err := s.Discover(ctx, stored)
	if err == nil {
		partitions, err = selection.narrow(partitions)
	}
	if err != nil {
		return nil, err
	}
	if selection.Offset == nil {
		return s.sampleNext(ctx, partitions, stored, selection.Count)
	}
	ranges, err := s.Cluster.Bounds(ctx, partitions, true)
	if err != nil {
		return nil, err
	}
	for _, partition := range partitions {
		log, offset := ranges[partition], *selection.Offset
		if offset >= log.Low && offset < log.High {
			ranges[partition] = kafka.Bounds{Low: offset, High: log.High}
			continue
		}
		delete(ranges, partition)
		if len(ranges) == 0 {
			return nil, session.WrongSetup(fmt.Errorf("%s has no offset %d: its log starts at %d, and ends before %d",
				partition, offset, log.Low, log.High))
		}
	}
	return s.Cluster.Sample(ctx, ranges, selection.Count, kafka.Oldest)
}

func (sel Selection) narrow(partitions []offsets.Partition) ([]offsets.Partition, error) {
	topics := list.Map(partitions, func(p offsets.Partition) string { return p.Topic })
	picked := list.Filter(partitions, func(p offsets.Partition) bool {
		return (sel.Topic == "" || sel.Topic == p.Topic) && (sel.Partition == nil || *sel.Partition == p.Number)
	})
	switch {
	case sel.Topic != "" && !slices.Contains(topics, sel.Topic):
		return nil, unreadTopic(sel.Topic, slices.Compact(topics))
	case sel.Partition != nil && len(picked) == 0:
		return nil, session.WrongSetup(fmt.Errorf("the configuration reads no such partition as %d; "+
			"`lockstep status` lists those that it does", *sel.Partition))
	}
	return picked, nil
}

func unreadTopic(topic string, read []string) error {
	return session.WrongSetup(fmt.Errorf("the configuration reads no topic %q%s", topic, setting.Suggest(topic, read)))
}

// sampleNext reads the records that a run would begin with, or else the newest.
func (s operation) sampleNext(
	ctx context.Context, partitions []offsets.Partition, stored []offsets.State, count int,
) ([]record.Record, error) {
	logs, err := s.Cluster.Bounds(ctx, partitions, true)
	if err != nil {
		return nil, err
	}
	next := session.NextOffsets(stored)
	if len(stored) == 0 {
		// Offsets that do not fit the picked partitions leave them at their beginning.
		if next, err = s.Cluster.Locate(ctx, s.Kafka.Start, partitions); err != nil && !errors.Is(err, kafka.ErrPosition) {
			return nil, err
		}
	}
	unread := map[offsets.Partition]kafka.Bounds{}
	for partition, log := range logs {
		unread[partition] = kafka.Bounds{Low: max(log.Low, next[partition]), High: log.High}
	}
	records, err := s.Cluster.Sample(ctx, unread, count, kafka.Oldest)
	if err != nil || len(records) > 0 {
		return records, err
	}
	return s.Cluster.Sample(ctx, logs, count, kafka.Newest)
}

// SampleLines is [Console.Sample] for a text with a value on each line, such as
// JSON Lines. JSON may also be indented, or one array of the records, and CSV may
// have a header. A key comes before keySeparator, if that is not empty. NULL stands
// for a Kafka null. The offset of a record is the number of its first line, from 1.
//
// The selection's topic may be left out if the pipeline reads only one, and a
// count of 0 takes every record.
func (a Console) SampleLines(text []byte, keySeparator string, selection Selection) ([]record.Record, error) {
	at := offsets.Partition{Topic: selection.Topic, Number: *cmp.Or(selection.Partition, new(int32))}
	named := a.pipeline.Kafka.Named()
	if at.Topic == "" && len(named) == 1 {
		at.Topic = named[0]
	}
	if at.Topic == "" {
		return nil, session.WrongSetup(errors.New("the configuration reads several topics; " +
			"say with --topic which of them the lines stand for"))
	}
	if a.pipeline.Kafka.Partitions[at.Topic] == nil && !a.pipeline.Kafka.Wants(at.Topic, at.Number) {
		return nil, unreadTopic(at.Topic, named)
	}

	layout := recordfile.Layout{Format: &a.pipeline.Format, KeySeparator: keySeparator, OpensArray: needsObjects(a.pipeline)}
	entries, err := layout.Split(text)
	if err != nil {
		return nil, session.WrongSetup(err)
	}
	if selection.Count > 0 {
		entries = entries[:min(len(entries), selection.Count)]
	}
	now := time.Now().Truncate(time.Millisecond)
	return list.Map(entries, func(entry recordfile.Entry) record.Record {
		return record.Record{
			Topic: at.Topic, Partition: at.Number, Offset: int64(entry.Line), LeaderEpoch: offsets.NoEpoch, Timestamp: now,
			Key: entry.Key, Value: entry.Value,
		}
	}), nil
}

// objectPath matches the expressions by which an entry finds its rows in an object.
var objectPath = regexp.MustCompile(`^(|value(\.\w+)+)$`)

// needsObjects reports whether the tables read fields of the value, and none takes an array apart.
func needsObjects(c *session.Pipeline) bool {
	matchesFields := func(t table.Spec) bool { return t.Fields != table.NoFields }
	mayTakeArrays := func(t table.Spec) bool { return !objectPath.MatchString(cmp.Or(t.Each, t.From)) }
	return !c.Transforms && slices.ContainsFunc(c.Tables, matchesFields) && !slices.ContainsFunc(c.Tables, mayTakeArrays)
}
