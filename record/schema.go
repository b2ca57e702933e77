package record

// Type is what a [Schema] says its values are, whatever the format calls it.
type Type string

// The types. Each names the kind of [Value] that carries it.
const (
	// TypeBool is a Bool.
	TypeBool Type = "bool"
	// TypeInt16, TypeInt32 and TypeInt64 are an Int.
	TypeInt16 Type = "int16"
	TypeInt32 Type = "int32"
	TypeInt64 Type = "int64"
	// TypeFloat32 and TypeFloat64 are a Number.
	TypeFloat32 Type = "float32"
	TypeFloat64 Type = "float64"
	// TypeDecimal is a Number, an Int or a String of digits, with Precision and Scale.
	TypeDecimal Type = "decimal"
	// TypeString, TypeUUID and TypeXML are a String.
	TypeString Type = "string"
	TypeUUID   Type = "uuid"
	TypeXML    Type = "xml"
	// TypeBits is a String of 0 and 1, with a Length.
	TypeBits Type = "bits"
	// TypeBytes is Bytes.
	TypeBytes Type = "bytes"
	// TypeJSON is a JSON document, or a value of any kind.
	TypeJSON Type = "json"
	// TypeDate is a Date, or a String that spells one.
	TypeDate Type = "date"
	// TypeTime is a Time, or a String that spells one.
	TypeTime Type = "time"
	// TypeZonedTime is a String: a time of day and its offset.
	TypeZonedTime Type = "zoned time"
	// TypeTimestamp is a Timestamp that had no zone, or a String that spells one.
	TypeTimestamp Type = "timestamp"
	// TypeInstant is a Timestamp that had a zone, or a String that spells one.
	TypeInstant Type = "instant"
	// TypeInterval is a Duration, or a String in ISO 8601's notation.
	TypeInterval Type = "interval"
	// TypeObject is an Object that has Fields.
	TypeObject Type = "object"
	// TypeMap is an Object of any names, or an Array of pairs.
	TypeMap Type = "map"
	// TypeArray is an Array, with an Element.
	TypeArray Type = "array"
)

// A Schema describes values. It never changes, and has no cycles: where a type
// contains itself, the inner one is [TypeJSON].
type Schema struct {
	Type Type
	// Name is the producer's name for the type, such as shop.Order, if it has one.
	Name string
	// Optional is set if the value may be null.
	Optional bool
	// Default is what Kafka Connect's schema gives as the default, or Absent if it
	// gives none. It is nil in a format that would not tell.
	Default *Value
	// Precision and Scale are a decimal's digits in all and after the point.
	// Precision is 0 if it is not known, and Scale then says nothing.
	Precision, Scale int
	// Length is the number of bits, or 0 if it varies.
	Length  int
	Fields  []SchemaField
	Element *Schema
}

// A SchemaField is one member of an object.
type SchemaField struct {
	Name   string
	Schema *Schema
}

// Field returns the schema of the member with exactly this name. It returns nil
// if there is none, or if s is nil.
func (s *Schema) Field(name string) *Schema {
	if s == nil {
		return nil
	}
	for _, field := range s.Fields {
		if field.Name == name {
			return field.Schema
		}
	}
	return nil
}
