package protobuf

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/record"
)

// An occurrence is one appearance of a field on the wire. A field may appear
// any number of times, and fields in any order.
type occurrence struct {
	field int32
	wire  protowire.Type
	// bits is a number, and bytes anything that has a length.
	bits  uint64
	bytes []byte
}

// consume reads the value that follows a tag, and returns the bytes after it.
func (o *occurrence) consume(number protowire.Number, data []byte) ([]byte, error) {
	var n int
	switch o.wire {
	case protowire.VarintType:
		o.bits, n = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(data)
		o.bits = uint64(bits)
	case protowire.Fixed64Type:
		o.bits, n = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		o.bytes, n = protowire.ConsumeBytes(data)
	case protowire.StartGroupType:
		o.bytes, n = protowire.ConsumeGroup(number, data)
	default:
		n = protowire.ConsumeFieldValue(number, o.wire, data)
	}
	if n < 0 {
		return nil, malformed(n)
	}
	return data[n:], nil
}

func malformed(errorCode int) error {
	return record.Rejectf(code, "%v: check that the producer writes this message", protowire.ParseError(errorCode))
}

// scan reads each lone scalar of a message into its item. Of the other fields it appends
// to r.stack the occurrences that count, in the order of the fields. It returns the bytes
// of the fields that m does not know.
func (r *Reader) scan(m *Message, items []record.Value, data []byte) (unknown []byte, err error) {
	start, sorted, previous := len(r.stack), true, 0
	for len(data) > 0 {
		number, wire := protowire.DecodeTag(uint64(data[0]))
		n := 1
		if data[0] >= 0x80 || number < protowire.MinValidNumber {
			if number, wire, n = protowire.ConsumeTag(data); n < 0 {
				return nil, malformed(n)
			}
		}
		o := occurrence{wire: wire}
		rest, err := o.consume(number, data[n:])
		if err != nil {
			return nil, err
		}
		switch index, found := m.find(number); {
		case !found || !m.fields[index].accepts(wire):
			unknown = append(unknown, data[:len(data)-len(rest)]...)
		case m.fields[index].isLoneScalar():
			if err := r.single(&items[index], &m.fields[index], &o, 0); err != nil {
				return nil, fault.Within(m.fields[index].name, err)
			}
		case len(r.stack) == arena.MaxValues:
			return nil, arena.TooMany()
		default:
			o.field, sorted, previous = int32(index), sorted && index >= previous, index
			r.stack = append(r.stack, o)
		}
		data = rest
	}
	if m.oneofs > 0 {
		r.stack = r.stack[:start+len(dropDisplaced(m, r.stack[start:]))]
	}
	if !sorted {
		slices.SortStableFunc(r.stack[start:], func(a, b occurrence) int { return cmp.Compare(a.field, b.field) })
	}
	return unknown, nil
}

// isLoneScalar reports whether the field's last occurrence alone decides its value.
func (f *field) isLoneScalar() bool { return !f.repeated && f.message == nil && f.oneof < 0 }

// accepts reports whether the field can be written so. Repeated numbers may be
// packed into bytes.
func (f *field) accepts(wire protowire.Type) bool {
	return wire == f.wire || wire == protowire.BytesType && f.repeated && f.message == nil
}

// dropDisplaced removes each member of a oneof that another member follows.
func dropDisplaced(m *Message, all []occurrence) []occurrence {
	// For each oneof: its last member, and where the last run of that began.
	type run struct{ field, start int }
	runs := make([]run, 0, 8)
	runs = append(runs, make([]run, m.oneofs)...)
	for i, o := range all {
		if oneof := m.fields[o.field].oneof; oneof >= 0 && runs[oneof].field != int(o.field) {
			runs[oneof] = run{int(o.field), i}
		}
	}
	kept := all[:0]
	for i, o := range all {
		if oneof := m.fields[o.field].oneof; oneof < 0 || i >= runs[oneof].start {
			kept = append(kept, o)
		}
	}
	return kept
}
