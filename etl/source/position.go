package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/offsets"
)

// The offsets that stand for the ends of a log, as in Spark.
const (
	EarliestOffset = -2
	LatestOffset   = -1
)

// A Position is a place in every partition. The zero Position is unset, which
// reads as the earliest.
type Position struct {
	end     int64
	at      time.Time
	offsets map[string]map[int32]int64
}

// Earliest is the first record that each partition still has.
func Earliest() Position { return Position{end: EarliestOffset} }

// Latest is each partition's last stable offset: its end, short of any open transaction.
func Latest() Position { return Position{end: LatestOffset} }

// At is each partition's first record at or after t, or its end if there is none.
func At(t time.Time) Position { return Position{at: t} }

// Offsets gives the next offset to read, by topic and partition.
func Offsets(next map[string]map[int32]int64) Position { return Position{offsets: next} }

// IsZero reports whether the position is unset.
func (p Position) IsZero() bool { return p.end == 0 && p.at.IsZero() && p.offsets == nil }

// Time returns that of a position which goes by timestamps, or zero.
func (p Position) Time() time.Time { return p.at }

// UnmarshalText reads earliest, latest, an RFC 3339 time, or offsets as JSON.
func (p *Position) UnmarshalText(text []byte) error {
	text = bytes.TrimSpace(text)
	at, err := time.Parse(time.RFC3339, string(text))
	switch {
	case string(text) == "earliest":
		*p = Earliest()
	case string(text) == "latest":
		*p = Latest()
	case err == nil && at.Unix() >= 0:
		*p = At(at)
	case bytes.HasPrefix(text, []byte("{")):
		return p.UnmarshalJSON(text)
	default:
		return errors.New(`a position is earliest, latest, a time with its zone such as 2026-01-31T12:00:00Z, ` +
			`or offsets such as {"orders":{"0":1000}}`)
	}
	return nil
}

// UnmarshalJSON reads offsets by topic and partition.
func (p *Position) UnmarshalJSON(text []byte) error {
	malformed := errors.New(`offsets are whole numbers by topic and partition, such as {"orders":{"0":1000,"1":1200}}, ` +
		`with -2 for earliest and -1 for latest`)
	var given map[string]map[int32]*int64
	if json.Unmarshal(text, &given) != nil || len(given) == 0 {
		return malformed
	}
	next := map[string]map[int32]int64{}
	for topic, partitions := range given {
		next[topic] = map[int32]int64{}
		for number, offset := range partitions {
			if offset == nil || *offset < EarliestOffset {
				return malformed
			}
			next[topic][number] = *offset
		}
	}
	*p = Offsets(next)
	return nil
}

// String returns what UnmarshalText reads.
func (p Position) String() string {
	switch {
	case p.offsets != nil:
		text, _ := json.Marshal(p.offsets) // Maps of numbers always encode.
		return string(text)
	case !p.at.IsZero():
		return p.at.Format(time.RFC3339Nano)
	case p.end == LatestOffset:
		return "latest"
	}
	return "earliest"
}

// Offset returns where a position that is not a time is in a partition: an offset, or one that stands for an end.
// It reports whether the position says anything of the partition.
func (p Position) Offset(partition offsets.Partition) (offset int64, covered bool) {
	if p.offsets == nil {
		return cmp.Or(p.end, EarliestOffset), true
	}
	offset, covered = p.offsets[partition.Topic][partition.Number]
	return offset, covered
}

// Listed returns, in order, the partitions that a position gives offsets for.
func (p Position) Listed() (partitions []offsets.Partition) {
	for topic, numbers := range p.offsets {
		for number := range numbers {
			partitions = append(partitions, offsets.Partition{Topic: topic, Number: number})
		}
	}
	slices.SortFunc(partitions, offsets.Partition.Compare)
	return partitions
}
