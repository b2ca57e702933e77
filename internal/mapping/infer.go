package mapping

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A columnType is a type for a new column. The zero columnType is none yet.
type columnType struct {
	sql string
	// oid is the type with which values are tried before the column exists.
	oid uint32
}

// The types that Lockstep chooses. None has a length or a scale, which would
// refuse or round the values of a source whose own column has since grown.
var (
	booleanType     = columnType{"boolean", pgtype.BoolOID}
	bigintType      = columnType{"bigint", pgtype.Int8OID}
	numericType     = columnType{"numeric", pgtype.NumericOID}
	textType        = columnType{"text", pgtype.TextOID}
	uuidType        = columnType{"uuid", pgtype.UUIDOID}
	varbitType      = columnType{"varbit", pgtype.VarbitOID}
	byteaType       = columnType{"bytea", pgtype.ByteaOID}
	jsonbType       = columnType{"jsonb", pgtype.JSONBOID}
	dateType        = columnType{"date", pgtype.DateOID}
	timeType        = columnType{"time", pgtype.TimeOID}
	timestamptzType = columnType{"timestamptz", pgtype.TimestamptzOID}
	intervalType    = columnType{"interval", pgtype.IntervalOID}

	schemaTypes = map[record.Type]columnType{
		record.TypeBool: booleanType, record.TypeInt16: {"smallint", pgtype.Int2OID},
		record.TypeInt32: {"integer", pgtype.Int4OID}, record.TypeInt64: bigintType,
		record.TypeFloat32: {"real", pgtype.Float4OID}, record.TypeFloat64: {"double precision", pgtype.Float8OID},
		record.TypeDecimal: numericType, record.TypeString: textType, record.TypeUUID: uuidType,
		record.TypeXML: textType, record.TypeBits: varbitType, record.TypeBytes: byteaType,
		record.TypeDate: dateType, record.TypeTime: timeType, record.TypeZonedTime: {"timetz", pgtype.TimetzOID},
		record.TypeTimestamp: {"timestamp", pgtype.TimestampOID}, record.TypeInstant: timestamptzType,
		record.TypeInterval: intervalType,
	}
	kindTypes = map[record.Kind]columnType{
		record.Bool: booleanType, record.Int: numericType, record.Number: numericType,
		record.String: textType, record.Bytes: byteaType, record.Date: dateType, record.Time: timeType,
		record.Timestamp: timestamptzType, record.Duration: intervalType,
		record.JSON: jsonbType, record.Object: jsonbType, record.Array: jsonbType,
	}
	readingTypes = map[table.Reading]columnType{
		table.EpochDays: dateType, table.EpochSeconds: timestamptzType, table.EpochMillis: timestamptzType,
		table.EpochMicros: timestamptzType, table.EpochNanos: timestamptzType,
		table.Seconds: intervalType, table.Millis: intervalType, table.Micros: intervalType, table.Nanos: intervalType,
		table.Base64: byteaType, table.Hex: byteaType, table.UTF8: byteaType,
		table.Decimal: numericType, table.Bits: varbitType, table.JSON: jsonbType,
	}
)

// inferType returns a type that takes every value of a field: by its reading if
// it has one, else by its schema, else by the kind of one value.
func inferType(reading table.Reading, schema *record.Schema, v *record.Value) columnType {
	isArray := v.Kind == record.Array || schema != nil && schema.Type == record.TypeArray
	name, _, _ := reading.Split()
	t, found := readingTypes[name]
	switch {
	case found && t == jsonbType:
		return t
	case found:
	case v.Kind == record.Time && (v.Int < 0 || v.Int > record.MicrosPerDay):
		return intervalType
	case schema == nil:
		return kindTypes[v.Kind]
	case schema.Type == record.TypeArray && schema.Element != nil:
		t, found = schemaTypes[schema.Element.Type]
	default:
		t, found = schemaTypes[schema.Type]
	}
	switch {
	case !found:
		return jsonbType
	case isArray:
		// As a document, an array shows the faults that any type would have.
		return columnType{t.sql + "[]", pgtype.JSONBOID}
	}
	return t
}

// forSource fits t to the source of a Debezium change. MySQL's TIME is also a
// length of time, from -838 to 838 hours, though its schema says a time of day.
func (t columnType) forSource(source *record.Value) columnType {
	if t == timeType && slices.Contains([]string{"mysql", "mariadb", "vitess"}, source.Field("connector").Text) {
		return intervalType
	}
	return t
}

// trial returns a codec that refuses what a column of the type would.
func (t columnType) trial(reading table.Reading, nul table.Action) *relation.Codec {
	typ := &relation.Type{OID: t.oid, Name: t.sql, Class: relation.Base, Modifier: -1}
	codec, err := relation.NewCodec(typ, reading, nul)
	if err != nil {
		// The reading is for the elements of an array. Without one there is no error.
		codec, _ = relation.NewCodec(typ, "", nul)
	}
	return codec
}

// readingOf returns what types says of a column.
func (e *entry) readingOf(column string) table.Reading {
	for written, reading := range e.spec.Types {
		if identifier(written) == column {
			return reading
		}
	}
	return ""
}

// identifier reads a column's name in a spec, whose syntax Resolve has checked.
func identifier(written string) string {
	name, _ := sqlname.ParseIdentifier(written)
	return name
}
