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
		wire:     layouts[d.Kind()].wire,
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
	schema := &record.Schema{Type: layouts[d.Kind()].values}
	switch {
	case schema.Type == record.TypeDecimal:
		schema.Precision = len("18446744073709551615")
	case d.Enum() != nil:
		compiled.labels = labels(d.Enum().Values())
	case d.Message() != nil:
		compiled.message = f.message(d.Message())
		if !compiled.message.open {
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

// layouts has how each kind of field is written, and the type of its values.
var layouts = map[protoreflect.Kind]struct {
	wire   protowire.Type
	values record.Type
}{
	protoreflect.BoolKind:     {protowire.VarintType, record.TypeBool},
	protoreflect.EnumKind:     {protowire.VarintType, record.TypeString},
	protoreflect.Int32Kind:    {protowire.VarintType, record.TypeInt32},
	protoreflect.Sint32Kind:   {protowire.VarintType, record.TypeInt32},
	protoreflect.Int64Kind:    {protowire.VarintType, record.TypeInt64},
	protoreflect.Sint64Kind:   {protowire.VarintType, record.TypeInt64},
	protoreflect.Uint32Kind:   {protowire.VarintType, record.TypeInt64},
	protoreflect.Uint64Kind:   {protowire.VarintType, record.TypeDecimal},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, record.TypeInt32},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, record.TypeInt64},
	protoreflect.FloatKind:    {protowire.Fixed32Type, record.TypeFloat32},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, record.TypeInt64},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, record.TypeDecimal},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, record.TypeFloat64},
	protoreflect.StringKind:   {protowire.BytesType, record.TypeString},
	protoreflect.BytesKind:    {protowire.BytesType, record.TypeBytes},
	protoreflect.MessageKind:  {protowire.BytesType, record.TypeJSON},
	protoreflect.GroupKind:    {protowire.StartGroupType, record.TypeJSON},
}
