// Package logical gives meaning to the integers, bytes and strings in which
// formats carry decimals, times and the like.
package logical

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/arena"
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
	var known Type
	switch base {
	case record.TypeInt32, record.TypeInt64:
		known = connectInteger(name)
	case record.TypeString:
		known = connectString(name)
	case record.TypeBytes:
		return connectBytes(name, parameters)
	case record.TypeObject:
		if name == "io.debezium.data.VariableScaleDecimal" {
			known = Of(record.TypeDecimal, ScaledDecimal)
		}
	default:
	}
	if known.Schema.Type == "" {
		return Of(base, nil), nil
	}
	return known, nil
}

func connectInteger(name string) Type {
	switch name {
	case "org.apache.kafka.connect.data.Date", "io.debezium.time.Date":
		return Of(record.TypeDate, debeziumDate)
	case "org.apache.kafka.connect.data.Time", "io.debezium.time.Time":
		return Of(record.TypeTime, Count(record.Time, Millis))
	case "io.debezium.time.MicroTime":
		return Of(record.TypeTime, Count(record.Time, Micros))
	case "io.debezium.time.NanoTime":
		return Of(record.TypeTime, Count(record.Time, Nanos))
	case "org.apache.kafka.connect.data.Timestamp":
		return Of(record.TypeInstant, debeziumTimestamp(Millis))
	case "io.debezium.time.Timestamp":
		return Of(record.TypeTimestamp, debeziumTimestamp(Millis))
	case "io.debezium.time.MicroTimestamp":
		return Of(record.TypeTimestamp, debeziumTimestamp(Micros))
	case "io.debezium.time.NanoTimestamp":
		return Of(record.TypeTimestamp, debeziumTimestamp(Nanos))
	case "io.debezium.time.MicroDuration":
		return Of(record.TypeInterval, Count(record.Duration, Micros))
	case "io.debezium.time.NanoDuration":
		return Of(record.TypeInterval, Count(record.Duration, Nanos))
	}
	return Type{}
}

func connectString(name string) Type {
	switch name {
	case "io.debezium.time.ZonedTimestamp":
		return Of(record.TypeInstant, nil)
	case "io.debezium.time.ZonedTime":
		return Of(record.TypeZonedTime, nil)
	case "io.debezium.time.IsoDate":
		return Of(record.TypeDate, withoutZone)
	case "io.debezium.time.IsoTime":
		return Of(record.TypeTime, withoutZone)
	case "io.debezium.time.IsoTimestamp":
		return Of(record.TypeTimestamp, nil)
	case "io.debezium.time.Interval":
		return Of(record.TypeInterval, nil)
	case "io.debezium.data.Uuid":
		return Of(record.TypeUUID, nil)
	case "io.debezium.data.Xml":
		return Of(record.TypeXML, nil)
	case "io.debezium.data.Json":
		return Of(record.TypeJSON, document)
	}
	return Type{}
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

// MapMembers sorts the entries of a map by name, in place, so that a record always
// gives the same value. Of two with one name, the later counts.
func MapMembers(entries []record.Value) []record.Value {
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b record.Value) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(entries, func(a, b record.Value) bool { return a.Name == b.Name })
}
