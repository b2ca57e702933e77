// Package logical gives meaning to the integers, bytes and strings in which
// formats carry decimals, times and the like.
package logical

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

const code = "invalid_value"

// A Conversion turns a value that is not null from its base type into its
// logical one, in place. Its errors are a [record.Reject].
type Conversion func(v *record.Value, a *arena.Arena) error

// A Type is a logical type.
type Type struct {
	// Schema describes the converted values.
	Schema record.Schema
	// Convert is nil if values stay as they are.
	Convert Conversion
}

// Of returns the Type whose values convert makes.
func Of(t record.Type, convert Conversion) Type {
	return Type{record.Schema{Type: t}, convert}
}

// Connect returns the type that Kafka Connect or Debezium means by name, whose
// values travel as base. A name that it does not know leaves them as they are.
func Connect(name string, base record.Type, parameters map[string]string) (Type, error) {
	if known, found := connectTypes[base][name]; found {
		return known, nil
	}
	if base == record.TypeBytes {
		return connectBytes(name, parameters)
	}
	return Of(base, nil), nil
}

var connectTypes = map[record.Type]map[string]Type{
	record.TypeInt32: connectIntegers, record.TypeInt64: connectIntegers, record.TypeString: connectStrings,
	record.TypeObject: {"io.debezium.data.VariableScaleDecimal": Of(record.TypeDecimal, ScaledDecimal)},
}

var connectIntegers = map[string]Type{
	"org.apache.kafka.connect.data.Date":      Of(record.TypeDate, debeziumDate),
	"org.apache.kafka.connect.data.Time":      Of(record.TypeTime, Count(record.Time, Millis)),
	"org.apache.kafka.connect.data.Timestamp": Of(record.TypeInstant, debeziumTimestamp(Millis)),
	"io.debezium.time.Date":                   Of(record.TypeDate, debeziumDate),
	"io.debezium.time.Time":                   Of(record.TypeTime, Count(record.Time, Millis)),
	"io.debezium.time.MicroTime":              Of(record.TypeTime, Count(record.Time, Micros)),
	"io.debezium.time.NanoTime":               Of(record.TypeTime, Count(record.Time, Nanos)),
	"io.debezium.time.Timestamp":              Of(record.TypeTimestamp, debeziumTimestamp(Millis)),
	"io.debezium.time.MicroTimestamp":         Of(record.TypeTimestamp, debeziumTimestamp(Micros)),
	"io.debezium.time.NanoTimestamp":          Of(record.TypeTimestamp, debeziumTimestamp(Nanos)),
	"io.debezium.time.MicroDuration":          Of(record.TypeInterval, Count(record.Duration, Micros)),
	"io.debezium.time.NanoDuration":           Of(record.TypeInterval, Count(record.Duration, Nanos)),
}

var connectStrings = map[string]Type{
	"io.debezium.time.ZonedTimestamp": Of(record.TypeInstant, nil),
	"io.debezium.time.ZonedTime":      Of(record.TypeZonedTime, nil),
	"io.debezium.time.IsoDate":        Of(record.TypeDate, isoDate),
	"io.debezium.time.IsoTime":        Of(record.TypeTime, withoutZone),
	"io.debezium.time.IsoTimestamp":   Of(record.TypeTimestamp, isoInfinity),
	"io.debezium.time.Interval":       Of(record.TypeInterval, nil),
	"io.debezium.data.Uuid":           Of(record.TypeUUID, nil),
	"io.debezium.data.Xml":            Of(record.TypeXML, nil),
	"io.debezium.data.Json":           Of(record.TypeJSON, document),
}

func connectBytes(name string, parameters map[string]string) (Type, error) {
	switch name {
	case "org.apache.kafka.connect.data.Decimal":
		scale, err := strconv.ParseInt(parameters["scale"], 10, 32)
		if err != nil {
			return Type{}, fmt.Errorf("%s needs a whole number as its parameter scale", name)
		}
		// The precision only advises a new column, so one that is missing is unknown.
		precision, _ := strconv.Atoi(parameters["connect.decimal.precision"])
		return Decimal(max(precision, 0), int(scale)), nil
	case "io.debezium.data.Bits":
		length, err := strconv.Atoi(parameters["length"])
		if err != nil {
			return Type{}, fmt.Errorf("%s needs a whole number as its parameter length", name)
		}
		return bitString(length), nil
	}
	return Of(record.TypeBytes, nil), nil
}

func document(v *record.Value, _ *arena.Arena) error {
	v.Kind = record.JSON
	return nil
}

// withoutZone drops the Z that Debezium puts even on what has no zone.
func withoutZone(v *record.Value, _ *arena.Arena) error {
	v.Text = strings.TrimSuffix(v.Text, "Z")
	return nil
}

func isoDate(v *record.Value, a *arena.Arena) error {
	return errors.Join(withoutZone(v, a), isoInfinity(v, a))
}

// isoInfinity knows the years that stand for the infinities. PostgreSQL has none of them.
func isoInfinity(v *record.Value, _ *arena.Arena) error {
	switch {
	case strings.HasPrefix(v.Text, "+5877611-"), strings.HasPrefix(v.Text, "+292278994-"):
		v.Text = "infinity"
	case strings.HasPrefix(v.Text, "-5877611-"), strings.HasPrefix(v.Text, "-292275055-"):
		v.Text = "-infinity"
	}
	return nil
}

// MapMembers sorts the entries of a map by name, in place, so that a record always
// gives the same value. Of two with one name, the later counts.
func MapMembers(entries []record.Value) []record.Value {
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b record.Value) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(entries, func(a, b record.Value) bool { return a.Name == b.Name })
}

// A Unit is a number of nanoseconds.
type Unit int64

// The units in which formats count time.
const (
	Nanos  Unit = 1
	Micros Unit = 1e3
	Millis Unit = 1e6
)

// Days converts an Int of days since 1970-01-01 to a Date.
func Days(v *record.Value, _ *arena.Arena) error {
	if v.Int < math.MinInt32 || v.Int > math.MaxInt32 {
		return record.Rejectf(code, "%d days is beyond any date: check the unit in the schema", v.Int)
	}
	v.Kind = record.Date
	return nil
}

// Count converts an Int of units to a Time, a Timestamp or a Duration.
func Count(kind record.Kind, unit Unit) Conversion {
	if unit == Nanos {
		return func(v *record.Value, _ *arena.Arena) error {
			v.Kind = kind
			v.Int, v.Nanos = splitNanos(v.Int)
			return nil
		}
	}
	factor := int64(unit / Micros)
	limit := (record.Infinity - 1) / factor
	return func(v *record.Value, _ *arena.Arena) error {
		if v.Int > limit || v.Int < -limit {
			return record.Rejectf(code, "%d is beyond the range of %s: check the unit in the schema", v.Int, kind)
		}
		v.Kind, v.Int = kind, v.Int*factor
		return nil
	}
}

// Seconds makes v a Time, a Timestamp or a Duration of seconds and nanoseconds.
func Seconds(v *record.Value, kind record.Kind, seconds, nanos int64) error {
	const limit = record.Infinity/1_000_000 - 1
	if seconds > limit || seconds < -limit || nanos >= 1e9 || nanos <= -1e9 {
		return record.Rejectf(code,
			"%d seconds and %d nanoseconds are beyond the range of %s: check the producer's units", seconds, nanos, kind)
	}
	micros, rest := splitNanos(nanos)
	*v = record.Value{Kind: kind, Name: v.Name, Int: seconds*1e6 + micros, Nanos: rest}
	return nil
}

// splitNanos rounds down, so that the rest is never negative.
func splitNanos(nanos int64) (micros int64, rest uint16) {
	micros, below := nanos/1000, nanos%1000
	if below < 0 {
		micros, below = micros-1, below+1000
	}
	return micros, uint16(below)
}

// debeziumDate is [Days] that knows the counts which stand for the infinities.
func debeziumDate(v *record.Value, a *arena.Arena) error {
	if infinity, found := valuetext.SentinelDate(v.Int); found {
		v.Kind, v.Int = record.Date, infinity
		return nil
	}
	return Days(v, a)
}

// debeziumTimestamp is [Count] that knows the counts which stand for the infinities.
func debeziumTimestamp(unit Unit) Conversion {
	finite := Count(record.Timestamp, unit)
	return func(v *record.Value, a *arena.Arena) error {
		if infinity, found := valuetext.SentinelTimestamp(v.Int); found {
			v.Kind, v.Int = record.Timestamp, infinity
			return nil
		}
		return finite(v, a)
	}
}

// Scratch returns an arena in which to convert a value of a schema's own.
func Scratch() *arena.Arena {
	a := &arena.Arena{}
	a.Reset(0)
	return a
}
