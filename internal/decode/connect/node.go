package connect

import (
	"encoding/base64"
	"strconv"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// A node is one type of a Connect schema.
type node struct {
	logical.Type
	// base is how the value is written, and spelling is Connect's word for that.
	// A node without a base takes any JSON as it is.
	base     record.Type
	spelling string

	// fields lie in the order of Schema.Fields.
	fields []*node
	byName map[string]*node
	// keys and items are a map's keys and values. An array has only items.
	keys, items *node
	// branches are those of a JSON Schema's union, and kind is the JSON that a branch takes.
	branches []*node
	kind     record.Kind
}

var baseTypes = map[string]record.Type{
	"boolean": record.TypeBool, "int8": record.TypeInt16, "int16": record.TypeInt16, "int32": record.TypeInt32, "int64": record.TypeInt64,
	"float": record.TypeFloat32, "float32": record.TypeFloat32, "double": record.TypeFloat64, "float64": record.TypeFloat64,
	"bytes": record.TypeBytes, "string": record.TypeString, "array": record.TypeArray, "map": record.TypeMap, "struct": record.TypeObject,
}

func compile(description record.Value) (*node, error) {
	n := &node{spelling: description.Field("type").Text}
	if n.base = baseTypes[n.spelling]; n.base == "" {
		return nil, record.Rejectf(code, "%.64q is not a type of Kafka Connect", n.spelling)
	}
	name := description.Field("name").Text
	var err error
	if n.Type, err = logical.Connect(name, n.base, parametersOf(description.Field("parameters"))); err != nil {
		return nil, record.Rejectf(code, "%v", err)
	}
	n.Schema.Name, n.Schema.Optional = name, description.Field("optional").Int == 1

	switch n.base {
	case record.TypeArray:
		if n.items, err = compile(description.Field("items")); err == nil {
			n.Schema.Element = &n.items.Schema
		}
	case record.TypeMap:
		if n.keys, err = compile(description.Field("keys")); err == nil {
			n.items, err = compile(description.Field("values"))
		}
	case record.TypeObject:
		err = n.compileFields(description.Field("fields").Items)
	}
	if given := description.Field("default"); err == nil && (given.Kind == record.Absent || n.convert(&given, logical.Scratch()) == nil) {
		n.Schema.Default = &given
	}
	return n, err
}

func parametersOf(object record.Value) map[string]string {
	parameters := map[string]string{}
	for _, parameter := range object.Items {
		parameters[parameter.Name] = parameter.Text
	}
	return parameters
}

func (n *node) compileFields(descriptions []record.Value) error {
	n.byName = make(map[string]*node, len(descriptions))
	for _, description := range descriptions {
		name := description.Field("field")
		if name.Kind != record.String || n.byName[name.Text] != nil {
			return record.Rejectf(code, "each field of a struct needs a name of its own, in the member field")
		}
		field, err := compile(description)
		if err != nil {
			return fault.Within(name.Text, err)
		}
		n.fields, n.byName[name.Text] = append(n.fields, field), field
		n.Schema.Fields = append(n.Schema.Fields, record.SchemaField{Name: name.Text, Schema: &field.Schema})
	}
	return nil
}

// keeps reports whether v is a null or a plain string, as most values are, so that convert would do nothing.
func (n *node) keeps(v *record.Value) bool {
	return v.Kind == record.Null || v.Kind == record.String && n.base == record.TypeString && n.Convert == nil
}

// convert gives v, as it was read from JSON, the node's type. A null stays null:
// the schema's default would change a real NULL of the source.
func (n *node) convert(v *record.Value, a *arena.Arena) error {
	// With decimal.format=NUMERIC a decimal is already a number.
	if v.Kind == record.Null || v.Kind == record.Number && n.Schema.Type == record.TypeDecimal {
		return nil
	}
	if n.base == "" {
		if branch := n.branchFor(v); branch != nil {
			return branch.convert(v, a)
		}
		return nil
	}
	fits, err := n.convertBase(v, a)
	switch {
	case err != nil:
		return err
	case !fits && logical.IsUnavailable(v):
		return nil
	case !fits:
		return record.Rejectf(code, "%s is not a valid %s: make the payload agree with its schema", v.Kind, n.spelling)
	case n.Convert != nil:
		return n.Convert(v, a)
	}
	return nil
}

func (n *node) convertBase(v *record.Value, a *arena.Arena) (fits bool, err error) {
	switch n.base {
	case record.TypeBool:
		return v.Kind == record.Bool, nil
	case record.TypeString:
		return v.Kind == record.String, nil
	case record.TypeInt16, record.TypeInt32, record.TypeInt64:
		return toInt(v), nil
	case record.TypeFloat32, record.TypeFloat64:
		if v.Kind == record.String && (v.Text == "NaN" || v.Text == "Infinity" || v.Text == "-Infinity") {
			v.Kind = record.Number
		}
		return v.Kind == record.Number, nil
	case record.TypeBytes:
		return toBytes(v, a)
	default:
		return n.convertItems(v, a)
	}
}

func toInt(v *record.Value) bool {
	if v.Kind != record.Number {
		return false
	}
	n, scale, ok := v.Short()
	if !ok || scale > 0 {
		var err error
		if n, err = strconv.ParseInt(v.Text, 10, 64); err != nil {
			return false
		}
	}
	v.Kind, v.Int, v.Text = record.Int, n, ""
	return true
}

func toBytes(v *record.Value, a *arena.Arena) (fits bool, err error) {
	if v.Kind != record.String {
		return false, nil
	}
	raw, err := a.Text(base64.StdEncoding.DecodedLen(len(v.Text)))
	if err != nil {
		return false, err
	}
	raw, malformed := base64.StdEncoding.AppendDecode(raw, []byte(v.Text))
	if malformed == nil {
		v.Kind, v.Text = record.Bytes, valuetext.Borrow(raw)
	}
	return malformed == nil, nil
}

func (n *node) convertItems(v *record.Value, a *arena.Arena) (fits bool, err error) {
	isPairs := n.base == record.TypeMap && n.keys.base != record.TypeString
	kind := record.Object
	if n.base == record.TypeArray || isPairs {
		kind = record.Array
	}
	if v.Kind != kind {
		return false, nil
	}
	// The source no longer spells what the items mean.
	v.Text = ""
	for i := range v.Items {
		item := &v.Items[i]
		switch {
		case i < len(n.fields) && n.Schema.Fields[i].Name == item.Name:
			if field := n.fields[i]; !field.keeps(item) {
				err = field.convert(item, a)
			}
		case isPairs:
			err = n.convertPair(item, a)
		case n.items != nil:
			err = n.items.convert(item, a)
		case n.byName[item.Name] != nil:
			err = n.byName[item.Name].convert(item, a)
		}
		if err != nil {
			if kind == record.Array {
				return false, fault.Within(strconv.Itoa(i), err)
			}
			return false, fault.Within(item.Name, err)
		}
	}
	return true, nil
}

func (n *node) convertPair(pair *record.Value, a *arena.Arena) error {
	if pair.Kind != record.Array || len(pair.Items) != 2 {
		return record.Rejectf(code, "a map whose keys are not strings must be an array of pairs")
	}
	pair.Text = ""
	if err := n.keys.convert(&pair.Items[0], a); err != nil {
		return err
	}
	return n.items.convert(&pair.Items[1], a)
}
