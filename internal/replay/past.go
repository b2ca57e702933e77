package replay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A past is what the live group has done with one partition.
type past struct {
	*offsetstore.Reading
	// start is the first offset that it read, and furthest is after the last.
	start, furthest int64
	// skipped lie between those, and were never read. repeated counts the offsets that were read again.
	skipped  []offsets.Range
	repeated int64
	// omitted are the records that reached no table, in order.
	omitted []int64
}

func newPast(reading *offsetstore.Reading) *past {
	p := &past{Reading: reading, start: reading.Offset}
	spans := slices.SortedFunc(slices.Values(reading.Spans), func(a, b offsets.Range) int { return cmp.Compare(a.From, b.From) })
	if len(spans) > 0 {
		p.start = min(p.start, spans[0].From)
	}
	p.furthest = p.start
	for _, span := range append(spans, offsets.Range{From: p.Offset, To: p.Offset}) {
		if span.From > p.furthest {
			p.skipped = append(p.skipped, offsets.Range{Partition: p.Partition, From: p.furthest, To: span.From})
		}
		p.repeated += max(0, min(span.To, p.furthest)-span.From)
		p.furthest = max(p.furthest, span.To)
	}
	p.omitted = slices.Compact(slices.Sorted(slices.Values(slices.Concat(reading.Letters, reading.Discarded))))
	return p
}

// follows reports whether the group has only read on since an earlier past.
func (p *past) follows(earlier *past) bool {
	before, _ := slices.BinarySearch(p.omitted, earlier.Offset)
	known, _ := slices.BinarySearch(earlier.omitted, earlier.Offset)
	return p.Offset >= earlier.Offset && p.TopicID == earlier.TopicID && p.repeated == earlier.repeated &&
		slices.Equal(p.omitted[:before], earlier.omitted[:known]) && (p.start == earlier.start || len(earlier.Spans) == 0)
}

// retries counts those for which is holds.
func (p *past) retries(is func(offsetstore.Retry) bool) (count int64) {
	for retry := range maps.Values(p.Retries) {
		if is(retry) {
			count++
		}
	}
	return count
}

// Narrow is part of [stage.Replay]. It leaves the transaction topic whole, since the group applies a change whose END a move has skipped.
func (r *Replay) Narrow(run kafka.Run) kafka.Run {
	if p := r.pasts[run.Partition]; p != nil && run.Topic != r.live.Kafka.TransactionTopic {
		for _, span := range p.skipped {
			run = run.Without(span.From, span.To)
		}
	}
	return run
}

// Recall is part of [stage.Replay].
func (r *Replay) Recall(rec *record.Record) bool {
	p := r.amended[offsets.Partition{Topic: rec.Topic, Number: rec.Partition}]
	if p == nil {
		return true
	}
	if retry := p.Retries[rec.Offset]; retry.Corrected {
		if retry.Value != nil {
			rec.Value = retry.Value
		}
		return retry.Value != nil
	}
	_, omitted := slices.BinarySearch(p.omitted, rec.Offset)
	return !omitted
}

// overwrote reports whether a record was applied after later ones, which it may have undone.
func (r *Replay) overwrote(rec *record.Record) bool {
	p := r.amended[offsets.Partition{Topic: rec.Topic, Number: rec.Partition}]
	return p != nil && p.Retries[rec.Offset].Overwrite
}
