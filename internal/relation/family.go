package relation

import "strconv"

// A family is a set of types that one encoder serves.
type family uint8

const (
	// The families of built-in types whose cells are binary.
	integerFamily family = iota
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

// The built-in types that get special treatment. Their OIDs never change.
const (
	boolOID         = 16
	byteaOID        = 17
	charOID         = 18
	nameOID         = 19
	int8OID         = 20
	int2OID         = 21
	int4OID         = 23
	textOID         = 25
	oidOID          = 26
	jsonOID         = 114
	pointOID        = 600
	float4OID       = 700
	float8OID       = 701
	moneyOID        = 790
	textArrayOID    = 1009
	bpcharOID       = 1042
	varcharOID      = 1043
	dateOID         = 1082
	timeOID         = 1083
	timestampOID    = 1114
	timestamptzOID  = 1184
	intervalOID     = 1186
	numericArrayOID = 1231
	timetzOID       = 1266
	bitOID          = 1560
	varbitOID       = 1562
	numericOID      = 1700
	uuidOID         = 2950
	jsonbOID        = 3802
	firstUserOID    = 16384
)

func (t *Type) family() family {
	switch t.OID {
	case int2OID, int4OID, int8OID:
		return integerFamily
	case float4OID, float8OID:
		return floatFamily
	case numericOID:
		return numericFamily
	case boolOID:
		return boolFamily
	case textOID, varcharOID, bpcharOID:
		return textFamily
	case uuidOID:
		return uuidFamily
	case byteaOID:
		return byteaFamily
	case jsonOID, jsonbOID:
		return jsonFamily
	case dateOID:
		return dateFamily
	case timeOID, timetzOID:
		return timeFamily
	case timestampOID, timestamptzOID:
		return timestampFamily
	case intervalOID:
		return intervalFamily
	case bitOID, varbitOID:
		return bitFamily
	case moneyOID:
		return moneyFamily
	}
	switch t.Class {
	case Enum:
		return labelFamily
	case Array:
		return arrayFamily
	case Range:
		return rangeFamily
	case Multirange:
		return multirangeFamily
	case Composite:
		return compositeFamily
	default:
		return extensionFamily(t.Name)
	}
}

// extensionFamily goes by name, since an extension's OIDs differ in each database.
func extensionFamily(name string) family {
	switch name {
	case "citext":
		return labelFamily
	case "hstore":
		return hstoreFamily
	case "vector", "halfvec":
		return vectorFamily
	}
	return otherFamily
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
		return numericOID, numericArrayOID, true
	}
	return textOID, textArrayOID, true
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
	case int2OID, int4OID, int8OID:
		return "int"
	case textOID, varcharOID:
		return "text"
	case boolOID, uuidOID, byteaOID, dateOID, timeOID, timetzOID, timestampOID, timestamptzOID:
		return t.Name
	case bpcharOID:
		// Only with a length does the codec drop the padding.
		if _, declared := t.length(); declared {
			return t.Name
		}
	case numericOID:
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
	return packed >> 16, (packed&0x7ff ^ 0x400) - 0x400, t.OID == numericOID && packed > 0
}

// width returns the bytes of an integer or a float.
func (t *Type) width() int {
	switch t.OID {
	case int2OID:
		return 2
	case int4OID, float4OID:
		return 4
	}
	return 8
}
