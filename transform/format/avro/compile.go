package avro

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/internal/logical"
)

// maxWeight bounds the Go type of one record. Named types that each use the one
// before twice would double it at every step.
const maxWeight = 10_000

var errUnbounded = errors.New("an array of values that take no bytes, such as nulls, lies in an array, a map or a recursive type, " +
	"so that a few bytes could stand for billions of values: give its items another type")

type kind uint8

const (
	nullKind kind = iota
	boolKind
	intKind
	floatKind
	doubleKind
	stringKind
	bytesKind
	recordKind
	arrayKind
	mapKind
	unionKind
)

// A node is one type of a schema.
type node struct {
	logical.Type
	kind kind
	// tag is the type's name as the branch of a union.
	tag string
	// target is what the library decodes into. Where no Go type will do it is
	// any, and everything below then has the library's generic types.
	target reflect.Type
	// names and children are a record's fields. The children of an array or a
	// map are its one item type; of a union, its branches but null.
	names    []string
	children []*node

	weight int
	// empty is set if a value takes no bytes, unbounded if it may hold an array
	// of such values, and open while a record's fields are being compiled.
	empty, unbounded, open bool
}

type compiler struct {
	named                 map[string]*node
	recursive, keepsState bool
}

func (c *compiler) compile(s *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{tag: s.Type, weight: 1}
	var base record.Type
	var err error
	switch s.Type {
	case "null":
		n.kind, base, n.target, n.empty = nullKind, record.TypeJSON, reflect.TypeFor[any](), true
	case "boolean":
		n.kind, base, n.target = boolKind, record.TypeBool, reflect.TypeFor[bool]()
	case "int":
		n.kind, base, n.target = intKind, record.TypeInt32, reflect.TypeFor[int32]()
	case "long":
		n.kind, base, n.target = intKind, record.TypeInt64, reflect.TypeFor[int64]()
	case "float":
		n.kind, base, n.target = floatKind, record.TypeFloat32, reflect.TypeFor[float32]()
	case "double":
		n.kind, base, n.target = doubleKind, record.TypeFloat64, reflect.TypeFor[float64]()
	case "string", "enum":
		n.kind, base, n.target = stringKind, record.TypeString, reflect.TypeFor[string]()
	case "bytes", "fixed":
		n.kind, base, n.target = bytesKind, record.TypeBytes, reflect.TypeFor[[]byte]()
		n.empty = s.Type == "fixed" && s.Size == 0
	case "record", "error":
		n.kind, base = recordKind, record.TypeObject
	case "array":
		n.kind, base = arrayKind, record.TypeArray
	case "map":
		n.kind, base = mapKind, record.TypeMap
	case "union":
		return c.union(s, namespace)
	default:
		return c.reference(s.Type, namespace)
	}
	var name string
	if n.kind == recordKind || s.Type == "enum" || s.Type == "fixed" {
		name = qualified(s.Name, s.Namespace)
		n.tag, c.named[name] = name, n
	}
	if n.Type, err = logicalType(s, name, base); err != nil {
		return nil, err
	}
	switch n.kind {
	case recordKind:
		err = c.fields(n, s.Fields)
	case arrayKind:
		err = c.items(n, s.Items, namespace)
	case mapKind:
		err = c.items(n, s.Values, namespace)
	default:
	}
	return n, err
}

func qualified(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c *compiler) reference(name, namespace string) (*node, error) {
	for _, candidate := range []string{qualified(name, namespace), name} {
		if n, found := c.named[candidate]; found {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the type %s is not defined", name)
}

// adopt makes child a part of n, and returns its Go type and its description.
func (c *compiler) adopt(n, child *node) (reflect.Type, *record.Schema) {
	n.children = append(n.children, child)
	n.unbounded = n.unbounded || child.unbounded
	c.recursive = c.recursive || child.open
	if child.open {
		return c.generic(), &record.Schema{Type: record.TypeJSON, Name: child.Schema.Name}
	}
	if n.weight+child.weight > maxWeight {
		return c.generic(), &child.Schema
	}
	n.weight += child.weight
	return child.target, &child.Schema
}

func (c *compiler) generic() reflect.Type {
	c.keepsState = true
	return reflect.TypeFor[any]()
}

func (c *compiler) fields(n *node, fields []avro.SchemaField) error {
	namespace := n.tag[:max(0, strings.LastIndexByte(n.tag, '.'))]
	members := make([]reflect.StructField, len(fields))
	n.open = true
	empty := true
	for i := range fields {
		name := fields[i].Name
		child, err := c.compile(&fields[i].Type, namespace)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		target, schema := c.adopt(n, child)
		members[i] = reflect.StructField{Name: "F" + strconv.Itoa(i), Type: target, Tag: reflect.StructTag(`avro:"` + name + `"`)}
		n.names = append(n.names, name)
		n.Schema.Fields = append(n.Schema.Fields, record.SchemaField{Name: name, Schema: schema})
		empty = empty && child.empty
	}
	n.open, n.empty, n.target = false, empty, reflect.StructOf(members)
	return nil
}

func (c *compiler) items(n *node, items *avro.SchemaNode, namespace string) error {
	child, err := c.compile(items, namespace)
	if err != nil {
		return err
	}
	if child.unbounded {
		return errUnbounded
	}
	target, schema := c.adopt(n, child)
	if n.kind == mapKind {
		n.target, c.keepsState = reflect.MapOf(reflect.TypeFor[string](), target), true
	} else {
		n.target, n.Schema.Element, n.unbounded = reflect.SliceOf(target), schema, child.empty
	}
	return nil
}

func (c *compiler) union(s *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{kind: unionKind}
	var target reflect.Type
	var schema *record.Schema
	for i := range s.Branches {
		branch, err := c.compile(&s.Branches[i], namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind != nullKind {
			target, schema = c.adopt(n, branch)
		}
	}
	n.Schema.Type = record.TypeJSON
	if len(n.children) == 1 {
		n.Schema = *schema
	}
	n.Schema.Optional = len(n.children) < len(s.Branches)
	if len(n.children) == 1 && n.Schema.Optional && target.Kind() != reflect.Interface {
		n.target = reflect.PointerTo(target)
	} else {
		n.target = c.generic()
	}
	return n, nil
}
