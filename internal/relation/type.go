package relation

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
