package etl

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// SampleLines is [Pipeline.Sample] for a text with a value on each line, such as
// JSON Lines. A key comes before keySeparator, if that is not empty. NULL stands
// for a Kafka null. The offset of a record is the number of its line, from 1.
//
// The selection's topic may be left out if the pipeline reads only one, and a
// count of 0 takes every line.
func (p *Pipeline) SampleLines(text []byte, keySeparator string, selection Selection) ([]record.Record, error) {
	at := offsets.Partition{Topic: selection.Topic, Number: *cmp.Or(selection.Partition, new(int32))}
	named := p.config.Kafka.Named()
	if at.Topic == "" && len(named) == 1 {
		at.Topic = named[0]
	}
	if at.Topic == "" {
		return nil, setupError{errors.New("the configuration reads several topics; say with --topic which of them the lines stand for")}
	}
	if p.config.Kafka.Partitions[at.Topic] == nil && !p.config.Kafka.Wants(at.Topic, at.Number) {
		return nil, unreadTopic(at.Topic, named)
	}

	var records []record.Record
	var number int64
	for line := range bytes.Lines(text) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		rec := record.Record{Topic: at.Topic, Partition: at.Number, Offset: number, LeaderEpoch: offsets.NoEpoch, Timestamp: time.Now().Truncate(time.Millisecond)}
		value := bytes.TrimRight(line, "\r\n")
		if key, rest, found := bytes.Cut(value, []byte(keySeparator)); found && keySeparator != "" {
			rec.Key, value = orNull(bytes.TrimSpace(key)), bytes.TrimSpace(rest)
		}
		rec.Value = orNull(value)
		if records = append(records, rec); len(records) == selection.Count {
			break
		}
	}
	return records, nil
}

func orNull(text []byte) []byte {
	if string(text) == "NULL" {
		return nil
	}
	return append([]byte{}, text...) // Zero bytes are not a null.
}
