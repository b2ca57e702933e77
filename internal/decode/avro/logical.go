package avro

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// logicalType prefers the name that Connect's converters attach, which says
// more than Avro's own: Debezium's times have no other.
func logicalType(s *avro.SchemaNode, name string, base record.Type) (logical.Type, error) {
	if connectName, found := s.Props["connect.name"].(string); found {
		name = connectName
	}
	parameters := map[string]string{}
	if s.LogicalType == "decimal" {
		parameters["scale"] = fmt.Sprint(s.Scale)
	}
	given, _ := s.Props["connect.parameters"].(map[string]any)
	for key, value := range given {
		parameters[key] = fmt.Sprint(value)
	}
	t, err := logical.Connect(name, base, parameters)
	if err != nil {
		return t, err
	}
	if t.Schema.Type == base && s.OkLogicalType() {
		t = standardType(s, base)
	}
	if width := s.Props["connect.type"]; t.Schema.Type == record.TypeInt32 && (width == "int8" || width == "int16") {
		t.Schema.Type = record.TypeInt16
	}
	t.Schema.Name, t.Schema.Optional = name, s.Type == "null"
	t.Schema.Default = connectDefault(s, base, t.Convert)
	return t, nil
}

// connectDefault reads the default that Connect's converters repeat in a field's type. It is nil if that does not fit the type.
func connectDefault(s *avro.SchemaNode, base record.Type, convert logical.Conversion) *record.Value {
	var v record.Value
	switch given := s.Props["connect.default"].(type) {
	case nil:
		return &v
	case bool:
		v = record.BoolValue(given)
	case string:
		v = record.StringValue(given)
	default:
		v = record.NumberValue(fmt.Sprint(given))
	}
	switch n, err := strconv.ParseInt(v.Text, 10, 64); {
	case base == record.TypeInt32 || base == record.TypeInt64:
		if err != nil {
			return nil
		}
		v = record.IntValue(n)
	case base == record.TypeBytes && s.Type == "bytes":
		// Avro writes each byte as the character of its number.
		v = record.BytesValue(list.Map([]rune(v.Text), func(r rune) byte { return byte(r) }))
	case base == record.TypeBytes:
		return nil
	}
	if convert != nil && convert(&v, logical.Scratch()) != nil {
		return nil
	}
	return &v
}

var standardTypes = map[string]logical.Type{
	"big-decimal":            logical.Of(record.TypeDecimal, bigDecimal),
	"uuid":                   logical.Of(record.TypeUUID, nil),
	"date":                   logical.Of(record.TypeDate, logical.Days),
	"time-millis":            logical.Of(record.TypeTime, logical.Count(record.Time, logical.Millis)),
	"time-micros":            logical.Of(record.TypeTime, logical.Count(record.Time, logical.Micros)),
	"timestamp-millis":       logical.Of(record.TypeInstant, logical.Count(record.Timestamp, logical.Millis)),
	"timestamp-micros":       logical.Of(record.TypeInstant, logical.Count(record.Timestamp, logical.Micros)),
	"timestamp-nanos":        logical.Of(record.TypeInstant, logical.Count(record.Timestamp, logical.Nanos)),
	"local-timestamp-millis": logical.Of(record.TypeTimestamp, logical.Count(record.Timestamp, logical.Millis)),
	"local-timestamp-micros": logical.Of(record.TypeTimestamp, logical.Count(record.Timestamp, logical.Micros)),
	"local-timestamp-nanos":  logical.Of(record.TypeTimestamp, logical.Count(record.Timestamp, logical.Nanos)),
	"duration":               logical.Of(record.TypeInterval, duration),
}

func standardType(s *avro.SchemaNode, base record.Type) logical.Type {
	switch t, found := standardTypes[s.LogicalType]; {
	case s.LogicalType == "decimal":
		return logical.Decimal(s.Precision, s.Scale)
	case s.LogicalType == "uuid" && base == record.TypeBytes:
		return logical.Of(record.TypeUUID, fixedUUID)
	case found:
		return t
	}
	return logical.Of(base, nil)
}

func fixedUUID(v *record.Value, _ *arena.Arena) error {
	v.Kind, v.Text = record.String, uuid.UUID([]byte(v.Text)).String()
	return nil
}

// duration gives text, since its months and days are no number of microseconds.
func duration(v *record.Value, _ *arena.Arena) error {
	d := avro.DurationFromBytes([]byte(v.Text))
	v.Kind, v.Text = record.String, fmt.Sprintf("P%dM%dDT%d.%03dS", d.Months, d.Days, d.Milliseconds/1000, d.Milliseconds%1000)
	return nil
}

// bigDecimal reads bytes that hold, in Avro's encoding, an unscaled value and a scale.
func bigDecimal(v *record.Value, a *arena.Arena) error {
	raw := []byte(v.Text)
	if size, n := binary.Varint(raw); n > 0 && size >= 0 && size < int64(len(raw)-n) {
		unscaled, rest := raw[n:n+int(size)], raw[n+int(size):]
		if scale, n := binary.Varint(rest); n == len(rest) {
			v.Text = valuetext.Borrow(unscaled)
			return logical.Unscale(v, scale, a)
		}
	}
	return record.Rejectf(code, "a big-decimal must hold an unscaled value and a scale")
}
