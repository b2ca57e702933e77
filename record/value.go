package record

import (
	"math"
	"time"

	"github.com/lockstep/lockstep/internal/typelabel"
)

// Kind says what a [Value] is, and which of its fields carry it.
type Kind uint8

// The kinds of value.
const (
	// Absent is a field that the record does not have. It is the zero Value.
	Absent Kind = iota
	// Null is an explicit null.
	Null
	// Bool is Int: 0 or 1.
	Bool
	// Int is Int.
	Int
	// Number is Text: a JSON number of any size, or NaN, Infinity or -Infinity.
	Number
	// String is Text: valid UTF-8, which may hold U+0000.
	String
	// Bytes is Text: any bytes.
	Bytes
	// JSON is Text: what the format declares to be a JSON document.
	JSON
	// Date is Int: days since 1970-01-01.
	Date
	// Time is Int and Nanos: microseconds since midnight. MySQL's may be negative, or over a day.
	Time
	// Timestamp is Int and Nanos: microseconds since 1970-01-01 UTC. A format's
	// zoneless timestamp is read as UTC.
	Timestamp
	// Duration is Int and Nanos: microseconds.
	Duration
	// Object is Items, each with its Name. Text is its JSON source, if it has one.
	Object
	// Array is Items. Text is its JSON source, if it has one.
	Array
	// Unavailable stands for a value that the producer knows but did not send.
	Unavailable
)

// The Int of an infinite Date or Timestamp.
const (
	Infinity         = math.MaxInt64
	NegativeInfinity = math.MinInt64
)

// Lengths of time, in the unit of a [Value].
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = 24 * MicrosPerHour
)

// MaxDepth is the deepest nesting that a decoder accepts.
const MaxDepth = 1000

var kindNames = [...]string{
	"absent", "null", "a boolean", "an integer", "a number", "a string", "bytes", "a JSON document",
	"a date", "a time", "a timestamp", "a duration", "an object", "an array", "unavailable",
}

// String names the kind as a message would: "an object".
func (k Kind) String() string { return kindNames[k] }

// A Value is a decoded key or value, or a part of one. Its strings may be kept.
// Its Items belong to the decoder, and last until that decodes again.
type Value struct {
	Kind Kind
	// Nanos is the part below a microsecond, from 0 to 999.
	Nanos uint16
	// Label is set by the formats whose schemas name their types.
	Label typelabel.Label
	// Name is set on the members of an Object.
	Name  string
	Text  string
	Int   int64
	Items []Value
}

// Field returns the member with exactly this name, or an Absent value.
func (v Value) Field(name string) Value {
	if v.Kind == Object {
		for i := range v.Items {
			if v.Items[i].Name == name {
				return v.Items[i]
			}
		}
	}
	return Value{}
}

// Named returns v as a member of an Object.
func (v Value) Named(name string) Value {
	v.Name = name
	return v
}

// NullValue returns an explicit null.
func NullValue() Value { return Value{Kind: Null} }

// BoolValue returns b as a Value.
func BoolValue(b bool) Value {
	if b {
		return Value{Kind: Bool, Int: 1}
	}
	return Value{Kind: Bool}
}

// IntValue returns n as a Value.
func IntValue(n int64) Value { return Value{Kind: Int, Int: n} }

// NumberValue returns the exact number written in digits, such as "12.50".
func NumberValue(digits string) Value { return Value{Kind: Number, Text: digits} }

// StringValue returns s as a Value.
func StringValue(s string) Value { return Value{Kind: String, Text: s} }

// BytesValue returns a copy of b as a Value.
func BytesValue(b []byte) Value { return Value{Kind: Bytes, Text: string(b)} }

// TimestampValue returns the instant t as a Value.
func TimestampValue(t time.Time) Value {
	return Value{Kind: Timestamp, Int: t.UnixMicro(), Nanos: uint16(t.Nanosecond() % 1000)}
}

// ObjectValue returns an object of members, each made with [Value.Named].
func ObjectValue(members ...Value) Value { return Value{Kind: Object, Items: members} }

// ArrayValue returns an array of elements.
func ArrayValue(elements ...Value) Value { return Value{Kind: Array, Items: elements} }

// Short reads a number in its usual form, as units / 10^scale. That is an Int, or
// a Number or String of at most 18 digits and point, after an optional minus.
func (v *Value) Short() (units int64, scale int, ok bool) {
	if v.Kind != Number && v.Kind != String {
		return v.Int, 0, v.Kind == Int
	}
	text := v.Text
	negative := text != "" && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if text == "" || len(text) > 18 {
		return 0, 0, false
	}
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			units = units*10 + int64(digit)
		case text[i] == '.' && scale == 0 && i < len(text)-1:
			scale = len(text) - 1 - i
		default:
			return 0, 0, false
		}
	}
	if negative {
		units = -units
	}
	return units, scale, true
}
