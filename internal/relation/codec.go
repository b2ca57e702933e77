package relation

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Codec turns values into the cells of one type. It never changes, so is safe
// for concurrent use.
type Codec struct {
	typ    *Type
	family family
	nul    table.Action
	// reading is empty unless it fits this type itself, rather than a part.
	reading table.Reading
	// size is the scale for Decimal and the length for Bits, if hasSize.
	size    int
	hasSize bool
	// safeLength is how many bytes of text are never too long, and have no padding to drop.
	safeLength int
	// finite refuses NaN and the infinities as numbers.
	finite bool
	// parts has the codec of the type's Element, or of each of its Fields.
	parts []*Codec
}

// NewCodec returns the codec for a type. It fails only if a reading is given
// that does not fit. nul says what becomes of U+0000: Reject or "", Strip or Replace.
func NewCodec(t *Type, reading table.Reading, nul table.Action) (*Codec, error) {
	c := newCodec(t, reading, nul)
	if reading == "" {
		return c, nil
	}
	if err := reading.Check(); err != nil {
		return nil, err
	}
	if !c.reads() {
		name, _, _ := reading.Split()
		_, columns := fits(name, c.family)
		return nil, fmt.Errorf("%s is for %s columns, and this one is %s: remove it, or choose another reading",
			reading, columns, t.label())
	}
	return c, nil
}

func newCodec(t *Type, reading table.Reading, nul table.Action) *Codec {
	c := &Codec{typ: t, family: t.family(), nul: nul}
	name, size, hasSize := reading.Split()
	// In an array of documents it is each element that holds one.
	if ok, _ := fits(name, c.family); ok && (c.family != arrayFamily || t.Element.family() != jsonFamily) {
		c.reading, c.size, c.hasSize = name, size, hasSize
		reading = ""
	}
	if !c.hasSize && c.family == bitFamily {
		c.size, c.hasSize = int(t.Modifier), t.OID == pgtype.BitOID && t.Modifier > 0
	} else if !c.hasSize {
		_, c.size, c.hasSize = t.precision()
	}
	switch length, declared := t.length(); {
	case !declared:
		c.safeLength = math.MaxInt
	case t.OID != pgtype.BPCharOID:
		c.safeLength = length
	}
	if t.Element != nil {
		c.parts = append(c.parts, newCodec(t.Element, reading, nul))
	}
	for _, field := range t.Fields {
		c.parts = append(c.parts, newCodec(field.Type, reading, nul))
	}
	return c
}

// requireFinite is for a new codec whose values are folded into others.
func (c *Codec) requireFinite() {
	c.finite = true
	for _, part := range c.parts {
		part.requireFinite()
	}
}

func (c *Codec) reads() bool { return c.reading != "" || slices.ContainsFunc(c.parts, (*Codec).reads) }

// Append appends v as one [Cell]. An error is a [record.Reject] that does not
// name the column; dst then comes back at its old length.
func (c *Codec) Append(dst []byte, v *record.Value) (cell []byte, err error) {
	switch v.Kind {
	case record.Absent:
		return AppendState(dst, Absent), nil
	case record.Null:
		return AppendState(dst, Null), nil
	case record.Unavailable:
		return AppendState(dst, Unavailable), nil
	case record.Object, record.Array:
		if holdsUnavailable(v.Items) {
			return dst, rejects.RejectUnavailable(UnavailableValue, "a part of the value")
		}
	}
	// An encoder may return nil with an error. This is a switch because a call
	// through a function value would move every caller's v to the heap.
	cell = AppendState(dst, Present)
	switch c.family {
	case integerFamily:
		cell, err = c.appendInteger(cell, v)
	case floatFamily:
		cell, err = c.appendFloat(cell, v)
	case numericFamily, moneyFamily:
		cell, err = c.appendNumeric(cell, v)
	case boolFamily:
		cell, err = c.appendBool(cell, v)
	case uuidFamily:
		cell, err = c.appendUUID(cell, v)
	case byteaFamily:
		cell, err = c.appendBytea(cell, v)
	case jsonFamily:
		cell, err = c.appendJSON(cell, v)
	case dateFamily:
		cell, err = c.appendDate(cell, v)
	case timeFamily:
		cell, err = c.appendTime(cell, v)
	case timestampFamily:
		cell, err = c.appendTimestamp(cell, v)
	case intervalFamily:
		cell, err = c.appendInterval(cell, v)
	case textFamily, labelFamily:
		cell, err = c.appendText(cell, v)
	case bitFamily:
		cell, err = c.appendBits(cell, v)
	case otherFamily:
		cell, err = c.appendOther(cell, v)
	default:
		cell, err = c.appendContainer(cell, *v)
	}
	if err != nil {
		return dst, err
	}
	return closeCell(cell, len(dst)), nil
}

// closeCell fills in the length of the cell that runs from start to the end.
func closeCell(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func holdsUnavailable(items []record.Value) bool {
	for i := range items {
		if items[i].Kind == record.Unavailable || holdsUnavailable(items[i].Items) {
			return true
		}
	}
	return false
}

// appendContainer writes a type that has parts. They may come as a JSON document
// in a string, as Debezium sends an hstore.
func (c *Codec) appendContainer(dst []byte, v record.Value) ([]byte, error) {
	if c.holdsDocument(&v) {
		opened, err := json.Parse(v.Text)
		if err != nil {
			return nil, c.mismatch(&v, "one valid JSON document")
		}
		v = opened
	}
	switch c.family {
	case hstoreFamily:
		return c.appendHstore(dst, &v)
	case vectorFamily:
		return c.appendVector(dst, &v)
	case arrayFamily:
		return c.appendArray(dst, &v)
	case rangeFamily:
		return c.appendRange(dst, &v)
	case multirangeFamily:
		return c.appendMultirange(dst, &v)
	default:
		return c.appendComposite(dst, &v)
	}
}

// readings lists each reading with the families that it fits.
var readings = []struct {
	names    []table.Reading
	families []family
	columns  string
}{
	{
		[]table.Reading{table.EpochDays, table.EpochSeconds, table.EpochMillis, table.EpochMicros, table.EpochNanos},
		[]family{dateFamily, timestampFamily}, "date and timestamp",
	},
	{[]table.Reading{table.Seconds, table.Millis, table.Micros, table.Nanos}, []family{timeFamily, intervalFamily}, "time and interval"},
	{[]table.Reading{table.Base64, table.Hex, table.UTF8}, []family{byteaFamily}, "bytea"},
	{[]table.Reading{table.Decimal}, []family{integerFamily, floatFamily, numericFamily, moneyFamily}, "number"},
	{[]table.Reading{table.Bits}, []family{bitFamily}, "bit"},
	{
		[]table.Reading{table.JSON},
		[]family{jsonFamily, hstoreFamily, vectorFamily, arrayFamily, rangeFamily, multirangeFamily, compositeFamily},
		"json, hstore, vector, array, range and composite",
	},
}

// fits reports whether the reading means something for a family, and names the
// columns for which it does.
func fits(r table.Reading, f family) (ok bool, columns string) {
	for _, group := range readings {
		if slices.Contains(group.names, r) {
			return slices.Contains(group.families, f), group.columns
		}
	}
	return false, ""
}

// unitExponent returns the power of ten that turns the reading's unit into
// microseconds. It is not for EpochDays.
func unitExponent(r table.Reading) int {
	switch r {
	case table.EpochSeconds, table.Seconds:
		return 6
	case table.EpochMillis, table.Millis:
		return 3
	case table.EpochNanos, table.Nanos:
		return -3
	default:
		return 0
	}
}
