package admin

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/recordfile"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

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
	records, now := make([]record.Record, len(entries)), time.Now().Truncate(time.Millisecond)
	for i, entry := range entries {
		records[i] = record.Record{
			Topic: at.Topic, Partition: at.Number, Offset: int64(entry.Line), LeaderEpoch: offsets.NoEpoch, Timestamp: now,
			Key: entry.Key, Value: entry.Value,
		}
	}
	return records, nil
}

// objectPath matches the expressions by which an entry finds its rows in an object.
var objectPath = regexp.MustCompile(`^(|value(\.\w+)+)$`)

// needsObjects reports whether the tables read fields of the value, and none takes an array apart.
func needsObjects(c *session.Pipeline) bool {
	matchesFields := func(t table.Spec) bool { return t.Fields != table.NoFields }
	mayTakeArrays := func(t table.Spec) bool { return !objectPath.MatchString(cmp.Or(t.Each, t.From)) }
	return !c.Transforms && slices.ContainsFunc(c.Tables, matchesFields) && !slices.ContainsFunc(c.Tables, mayTakeArrays)
}
