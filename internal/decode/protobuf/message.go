package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/typelabel"
	"github.com/lockstep/lockstep/record"
)

// A Message is a compiled message type. Goroutines may share it.
type Message struct {
	meaning logical.Type
	fields  []field
	numbers map[protowire.Number]int
	oneofs  int
	label   typelabel.Label
	// open is set while the fields are being compiled.
	open bool
}

// A field holds what the descriptor says, which is too slow to ask each time.
type field struct {
	name   string
	number protowire.Number
	kind   protoreflect.Kind
	wire   protowire.Type
	// oneof is the index of the field's oneof, or -1.
	oneof int
	// set and unset label a member of a oneof.
	set, unset typelabel.Label
	// nullable is set if the field is null when unset, rather than zero.
	nullable, required, repeated, isMap bool

	message *Message
	labels  map[int64]string
}

// find returns the index of the field with this number.
func (m *Message) find(number protowire.Number) (index int, found bool) {
	if index = int(number) - 1; index < len(m.fields) && m.fields[index].number == number {
		return index, true
	}
	index, found = m.numbers[number]
	return index, found
}

func (f *File) message(d protoreflect.MessageDescriptor) *Message {
	if known, found := f.messages[d.FullName()]; found {
		return known
	}
	m := &Message{numbers: map[protowire.Number]int{}, open: true}
	f.messages[d.FullName()] = m
	described := make([]record.SchemaField, d.Fields().Len())
	for i := range described {
		compiled, schema := f.field(d.Fields().Get(i))
		m.fields, m.numbers[compiled.number] = append(m.fields, compiled), i
		m.oneofs = max(m.oneofs, compiled.oneof+1)
		described[i] = record.SchemaField{Name: compiled.name, Schema: schema}
	}
	m.meaning, m.open = meaning(d.FullName(), described), false
	m.meaning.Schema.Name = string(d.FullName())
	m.label = typelabel.Branch{Name: m.meaning.Schema.Name}.Label()
	return m
}

func (f *File) field(d protoreflect.FieldDescriptor) (field, *record.Schema) {
	compiled := field{
		name:     string(d.Name()),
		number:   d.Number(),
		kind:     d.Kind(),
		oneof:    -1,
		nullable: d.HasPresence() && !d.ContainingMessage().IsMapEntry(),
		required: d.Cardinality() == protoreflect.Required,
		repeated: d.Cardinality() == protoreflect.Repeated,
		isMap:    d.IsMap(),
	}
	if oneof := d.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		compiled.oneof = oneof.Index()
		compiled.set = typelabel.Branch{Name: typeName(d), Oneof: string(oneof.Name())}.Label()
		compiled.unset = typelabel.Branch{Oneof: string(oneof.Name())}.Label()
	}
	schema := new(record.Schema)
	compiled.wire, schema.Type = layout(d.Kind())
	switch {
	case schema.Type == record.TypeDecimal:
		schema.Precision = len("18446744073709551615")
	case d.Enum() != nil:
		compiled.labels = labels(d.Enum().Values())
	case d.Message() != nil:
		if compiled.message = f.message(d.Message()); !compiled.message.open {
			*schema = compiled.message.meaning.Schema
		}
	}
	switch {
	case compiled.isMap:
		schema = &record.Schema{Type: record.TypeMap}
	case compiled.repeated:
		schema = &record.Schema{Type: record.TypeArray, Element: schema}
	default:
		schema.Optional = compiled.nullable && !compiled.required
	}
	return compiled, schema
}

func typeName(d protoreflect.FieldDescriptor) string {
	switch {
	case d.Message() != nil:
		return string(d.Message().FullName())
	case d.Enum() != nil:
		return string(d.Enum().FullName())
	}
	return d.Kind().String()
}

// labels gives each number the first of its names.
func labels(values protoreflect.EnumValueDescriptors) map[int64]string {
	names := make(map[int64]string, values.Len())
	for i := values.Len() - 1; i >= 0; i-- {
		names[int64(values.Get(i).Number())] = string(values.Get(i).Name())
	}
	return names
}

func layout(kind protoreflect.Kind) (protowire.Type, record.Type) {
	switch kind {
	case protoreflect.BoolKind:
		return protowire.VarintType, record.TypeBool
	case protoreflect.EnumKind:
		return protowire.VarintType, record.TypeString
	case protoreflect.Int32Kind, protoreflect.Sint32Kind:
		return protowire.VarintType, record.TypeInt32
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Uint32Kind:
		return protowire.VarintType, record.TypeInt64
	case protoreflect.Uint64Kind:
		return protowire.VarintType, record.TypeDecimal
	case protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type, record.TypeInt32
	case protoreflect.Fixed32Kind:
		return protowire.Fixed32Type, record.TypeInt64
	case protoreflect.FloatKind:
		return protowire.Fixed32Type, record.TypeFloat32
	case protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type, record.TypeInt64
	case protoreflect.Fixed64Kind:
		return protowire.Fixed64Type, record.TypeDecimal
	case protoreflect.DoubleKind:
		return protowire.Fixed64Type, record.TypeFloat64
	case protoreflect.StringKind:
		return protowire.BytesType, record.TypeString
	case protoreflect.BytesKind:
		return protowire.BytesType, record.TypeBytes
	case protoreflect.GroupKind:
		return protowire.StartGroupType, record.TypeJSON
	default:
		return protowire.BytesType, record.TypeJSON
	}
}
