package kafka

import (
	"encoding/binary"
	"slices"
	"sort"
	"time"
	"unsafe"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// A Run is records that follow each other in one partition, in one buffer. It never changes.
type Run struct {
	offsets.Partition
	// From is the offset that was asked for. A fetched run has none until [Run.Within] gives it one.
	From int64
	// End is the offset to read next, and EndEpoch its leader epoch. Transaction
	// markers, aborted records and compaction can leave it past the last record.
	End      int64
	EndEpoch int32
	// AtEnd says that the partition had no more committed records.
	AtEnd bool

	entries []entry
	data    []byte
}

// An entry places a record in a run's data: its key, its value, then its
// headers, each after the sizes of its name and its value. A size of -1 is a null.
type entry struct {
	offset, millis    int64
	epoch, key, value int32
	start, end        uint32
}

// RunOf returns a run of a copy of some records of one partition, which need not have come from Kafka.
func RunOf(records ...record.Record) Run {
	size := func(b []byte) int32 {
		if b == nil {
			return -1
		}
		return int32(len(b))
	}
	run := Run{From: records[0].Offset, data: []byte{}}
	for _, rec := range records {
		e := entry{rec.Offset, noTimestamp, rec.LeaderEpoch, size(rec.Key), size(rec.Value), uint32(len(run.data)), 0}
		if !rec.Timestamp.IsZero() {
			e.millis = rec.Timestamp.UnixMilli()
		}
		run.data = append(append(run.data, rec.Key...), rec.Value...)
		for _, header := range rec.Headers {
			run.data = binary.NativeEndian.AppendUint32(run.data, uint32(len(header.Key)))
			run.data = binary.NativeEndian.AppendUint32(run.data, uint32(size(header.Value)))
			run.data = append(append(run.data, header.Key...), header.Value...)
		}
		e.end = uint32(len(run.data))
		run.Topic, run.Number, run.End, run.EndEpoch = rec.Topic, rec.Partition, rec.Offset+1, rec.LeaderEpoch
		run.entries = append(run.entries, e)
	}
	return run
}

// Len returns the number of records.
func (r *Run) Len() int { return len(r.entries) }

// Size returns the bytes that the records take in memory.
func (r *Run) Size() int {
	if len(r.entries) == 0 {
		return 0
	}
	return int(r.entries[len(r.entries)-1].end-r.entries[0].start) + len(r.entries)*int(unsafe.Sizeof(entry{}))
}

// Offset returns that of record i.
func (r *Run) Offset(i int) int64 { return r.entries[i].offset }

// Epoch returns the leader epoch of record i.
func (r *Run) Epoch(i int) int32 { return r.entries[i].epoch }

// HasKey reports whether record i has a key that is not null.
func (r *Run) HasKey(i int) bool { return r.entries[i].key >= 0 }

const noTimestamp = -1

// Timestamp returns that of record i, or the zero time.
func (r *Run) Timestamp(i int) time.Time {
	if r.entries[i].millis == noTimestamp {
		return time.Time{}
	}
	return time.UnixMilli(r.entries[i].millis)
}

// Load makes rec record i. It borrows the run's bytes, and reuses rec's Headers.
func (r *Run) Load(rec *record.Record, i int) {
	e := &r.entries[i]
	rec.Topic, rec.Partition, rec.Offset, rec.LeaderEpoch, rec.Timestamp = r.Topic, r.Number, e.offset, e.epoch, r.Timestamp(i)
	rest := r.data[e.start:e.end]
	rec.Key, rest = cut(rest, e.key)
	rec.Value, rest = cut(rest, e.value)
	rec.Headers = rec.Headers[:0]
	for len(rest) > 0 {
		nameSize, valueSize := int32(binary.NativeEndian.Uint32(rest)), int32(binary.NativeEndian.Uint32(rest[4:]))
		var name, value []byte
		name, rest = cut(rest[8:], nameSize)
		value, rest = cut(rest, valueSize)
		rec.Headers = append(rec.Headers, record.Header{Key: valuetext.Borrow(name), Value: value})
	}
}

// Record returns record i, which borrows the run's bytes.
func (r *Run) Record(i int) (rec record.Record) {
	r.Load(&rec, i)
	return rec
}

func cut(data []byte, size int32) (part, rest []byte) {
	if size < 0 {
		return nil, data
	}
	return data[:size:size], data[size:]
}

// before returns how many records lie before an offset.
func (r *Run) before(offset int64) int {
	return sort.Search(len(r.entries), func(i int) bool { return r.entries[i].offset >= offset })
}

// Cut returns the first n records, and the rest. The offsets after the last record go with it.
func (r Run) Cut(n int) (first, rest Run) {
	first, rest = r, r
	first.entries, rest.entries = r.entries[:n], r.entries[n:]
	switch n {
	case r.Len():
	case 0:
		first.End, first.EndEpoch, first.AtEnd = r.From, offsets.NoEpoch, false
	default:
		first.End, first.EndEpoch, first.AtEnd = r.Offset(n-1)+1, r.Epoch(n-1), false
	}
	rest.From = first.End
	return first, rest
}

// Empty reports whether the run covers no offset.
func (r *Run) Empty() bool { return r.From == r.End }

// Within returns the part of the run from one offset up to another.
func (r Run) Within(from, until int64) Run {
	r.From, r.entries = from, r.entries[r.before(from):r.before(until)]
	if r.End > until {
		r.End, r.EndEpoch, r.AtEnd = until, offsets.NoEpoch, false
		if last := r.Len() - 1; last >= 0 && r.Offset(last) == until-1 {
			r.EndEpoch = r.Epoch(last)
		}
	}
	return r
}

// Without returns the run as if it had no records from one offset up to another.
func (r Run) Without(from, until int64) Run {
	if first, end := r.before(from), r.before(until); first < end {
		r.entries = slices.Concat(r.entries[:first], r.entries[end:])
	}
	return r
}

// FirstGap returns the first offsets that have no records, and may have had some.
// Compaction spares a log's end, so one last offset without a record is a transaction's marker.
func (r *Run) FirstGap() (from, end int64, found bool) {
	n := sort.Search(len(r.entries), func(i int) bool { return r.entries[i].offset != r.From+int64(i) })
	if from = r.From + int64(n); n < len(r.entries) {
		return from, r.Offset(n), true
	}
	return from, r.End, r.End > from+1
}
