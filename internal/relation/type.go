package relation

import (
	"cmp"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"
)

// Class is the kind of a [Type].
type Class string

// The classes of type.
const (
	Base       Class = "base"
	Enum       Class = "enum"
	Array      Class = "array"
	Range      Class = "range"
	Multirange Class = "multirange"
	Composite  Class = "composite"
)

// A Type is a column's type, with any domain resolved to its base type.
type Type struct {
	OID uint32
	// ArrayOID is the type of an array of this type, or 0.
	ArrayOID uint32
	// Name is pg_type.typname, such as int4 or citext.
	Name   string
	Schema string
	// SQL is the qualified and quoted name. A cast to it has no length, so cuts nothing.
	SQL   string
	Class Class
	// Modifier is the column's or the domain's typmod, or -1. An array hands its
	// modifier to its Element.
	Modifier int32
	// Domain is set if the declared type is a domain, whose constraints can refuse a value.
	Domain bool
	// Element is an array's element, a range's subtype, or a multirange's range.
	Element *Type
	// Delimiter separates the elements of an array of this type.
	Delimiter string
	// Fields are a composite's attributes.
	Fields []Field
}

// A Field is one attribute of a composite type.
type Field struct {
	Name string
	Type *Type
}

// A family is a set of types that one encoder serves.
type family uint8

const (
	// The families of built-in types whose cells are binary.
	integerFamily family = iota + 1
	floatFamily
	numericFamily
	boolFamily
	textFamily
	uuidFamily
	byteaFamily
	jsonFamily
	dateFamily
	timeFamily
	timestampFamily
	intervalFamily
	// labelFamily is enums and citext, whose binary form is their text.
	labelFamily
	// moneyFamily travels as numeric, since money's own forms follow lc_monetary.
	moneyFamily
	// The families whose cells are input text.
	bitFamily
	hstoreFamily
	vectorFamily
	arrayFamily
	rangeFamily
	multirangeFamily
	compositeFamily
	otherFamily
)

// These OIDs, which never change, are those that pgtype has no name for.
const (
	moneyOID     = 790
	firstUserOID = 16384
)

// builtInFamilies is an array, since sums ask it for each row.
var builtInFamilies = [...]family{
	pgtype.Int2OID: integerFamily, pgtype.Int4OID: integerFamily, pgtype.Int8OID: integerFamily,
	pgtype.Float4OID: floatFamily, pgtype.Float8OID: floatFamily, pgtype.NumericOID: numericFamily, moneyOID: moneyFamily,
	pgtype.TextOID: textFamily, pgtype.VarcharOID: textFamily, pgtype.BPCharOID: textFamily,
	pgtype.BoolOID: boolFamily, pgtype.UUIDOID: uuidFamily, pgtype.ByteaOID: byteaFamily,
	pgtype.JSONOID: jsonFamily, pgtype.JSONBOID: jsonFamily, pgtype.BitOID: bitFamily, pgtype.VarbitOID: bitFamily,
	pgtype.DateOID: dateFamily, pgtype.TimeOID: timeFamily, pgtype.TimetzOID: timeFamily,
	pgtype.TimestampOID: timestampFamily, pgtype.TimestamptzOID: timestampFamily, pgtype.IntervalOID: intervalFamily,
}

var (
	classFamilies = map[Class]family{
		Enum: labelFamily, Array: arrayFamily, Range: rangeFamily, Multirange: multirangeFamily, Composite: compositeFamily,
	}
	// extensionFamilies goes by name, since an extension's OIDs differ in each database.
	extensionFamilies = map[string]family{"citext": labelFamily, "hstore": hstoreFamily, "vector": vectorFamily, "halfvec": vectorFamily}
)

func (t *Type) family() family {
	if int(t.OID) < len(builtInFamilies) && builtInFamilies[t.OID] != 0 {
		return builtInFamilies[t.OID]
	}
	return cmp.Or(classFamilies[t.Class], extensionFamilies[t.Name], otherFamily)
}

// Binary reports whether cells are in the type's binary COPY form. Otherwise a
// cell is the type's input text, or for money a numeric.
func (t *Type) Binary() bool { return t.family() <= labelFamily }

// Parameter returns the OIDs with which cells travel as one binary array. If
// cast is set they are another type's, and the statement casts each element to t.SQL.
func (t *Type) Parameter() (element, array uint32, cast bool) {
	switch f := t.family(); {
	case f < labelFamily:
		return t.OID, t.ArrayOID, false
	case f == moneyFamily:
		return pgtype.NumericOID, pgtype.NumericArrayOID, true
	}
	return pgtype.TextOID, pgtype.TextArrayOID, true
}

// Checked reports whether a [Codec] accepts only what Postgres will store.
func (t *Type) Checked() bool { return !t.Domain && t.family() < labelFamily }

// Summable reports whether Postgres can add two values of the type.
func (t *Type) Summable() bool {
	f := t.family()
	return f <= numericFamily || f == intervalFamily || f == moneyFamily
}

// Equality is empty unless two cells are equal in Postgres exactly when their
// bytes are, under a deterministic collation. Types that return the same name
// have comparable cells, though those of "int" differ in width.
func (t *Type) Equality() string {
	switch t.OID {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return "int"
	case pgtype.TextOID, pgtype.VarcharOID:
		return "text"
	case pgtype.BoolOID, pgtype.UUIDOID, pgtype.ByteaOID, pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID,
		pgtype.TimestampOID, pgtype.TimestamptzOID:
		return t.Name
	case pgtype.BPCharOID:
		// Only with a length does the codec drop the padding.
		if _, declared := t.length(); declared {
			return t.Name
		}
	case pgtype.NumericOID:
		// A cell carries its scale.
		if _, scale, declared := t.precision(); declared {
			return "numeric/" + strconv.Itoa(scale)
		}
	}
	if t.Class == Enum {
		return "enum/" + strconv.FormatUint(uint64(t.OID), 10)
	}
	return ""
}

// modifierBias is what Postgres adds to the modifier of a character type or a numeric.
const modifierBias = 4

// length returns the n of varchar(n) or char(n).
func (t *Type) length() (n int, declared bool) {
	return int(t.Modifier - modifierBias), t.Modifier > modifierBias
}

// precision returns the p and s of numeric(p, s). The scale has 11 bits and a sign.
func (t *Type) precision() (precision, scale int, declared bool) {
	packed := int(t.Modifier - modifierBias)
	return packed >> 16, (packed&0x7ff ^ 0x400) - 0x400, t.OID == pgtype.NumericOID && packed > 0
}

// width returns the bytes of an integer or a float.
func (t *Type) width() int {
	switch t.OID {
	case pgtype.Int2OID:
		return 2
	case pgtype.Int4OID, pgtype.Float4OID:
		return 4
	}
	return 8
}
