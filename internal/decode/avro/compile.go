package avro

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
)

// maxWeight bounds the Go type of one record. Named types that each use the one
// before twice would double it at every step.
const maxWeight = 10_000

// variable is the size of a type whose values differ in size.
const variable = -1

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
	tag   string
	label record.Label
	// target is what the library decodes into. Where no Go type will do it is
	// any, and everything below then has the library's generic types.
	target reflect.Type
	// names and children are a record's fields. The children of an array or a
	// map are its one item type; of a union, its branches.
	names    []string
	children []*node
	// present is the branch beside null, in a union of two.
	present *node

	// size is the bytes that a scalar takes.
	size, weight     int
	isEnum, hasArray bool
	// open is set while a record's fields are being compiled.
	open bool
}

type compiler struct {
	named map[string]*node
	// nests is set if an array may lie within an array, a map or its own type.
	nests, keepsState bool
}

func (c *compiler) compile(s *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{tag: s.Type, size: variable, weight: 1, isEnum: s.Type == "enum"}
	var base record.Type
	var err error
	switch s.Type {
	case "null":
		n.kind, base, n.target, n.size = nullKind, record.TypeJSON, reflect.TypeFor[any](), 0
	case "boolean":
		n.kind, base, n.target, n.size = boolKind, record.TypeBool, reflect.TypeFor[bool](), 1
	case "int":
		n.kind, base, n.target = intKind, record.TypeInt32, reflect.TypeFor[int32]()
	case "long":
		n.kind, base, n.target = intKind, record.TypeInt64, reflect.TypeFor[int64]()
	case "float":
		n.kind, base, n.target, n.size = floatKind, record.TypeFloat32, reflect.TypeFor[float32](), 4
	case "double":
		n.kind, base, n.target, n.size = doubleKind, record.TypeFloat64, reflect.TypeFor[float64](), 8
	case "string", "enum":
		n.kind, base, n.target = stringKind, record.TypeString, reflect.TypeFor[string]()
	case "bytes", "fixed":
		n.kind, base, n.target = bytesKind, record.TypeBytes, reflect.TypeFor[[]byte]()
		if s.Type == "fixed" {
			n.size = s.Size
		}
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
	if n.kind == recordKind || n.isEnum || s.Type == "fixed" {
		name = qualified(s.Name, s.Namespace)
		n.tag, c.named[name] = name, n
	}
	n.label = record.Branch{Name: n.tag}.Label()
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
	n.hasArray = n.hasArray || child.hasArray
	if child.open {
		c.nests = true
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
	}
	n.open, n.target = false, reflect.StructOf(members)
	return nil
}

func (c *compiler) items(n *node, items *avro.SchemaNode, namespace string) error {
	child, err := c.compile(items, namespace)
	if err != nil {
		return err
	}
	c.nests = c.nests || child.hasArray
	target, schema := c.adopt(n, child)
	if n.kind == mapKind {
		n.target, c.keepsState = reflect.MapOf(reflect.TypeFor[string](), target), true
	} else {
		n.target, n.Schema.Element, n.hasArray = reflect.SliceOf(target), schema, true
	}
	return nil
}

func (c *compiler) union(s *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{kind: unionKind, size: variable}
	var target reflect.Type
	var schema *record.Schema
	others := 0
	for i := range s.Branches {
		branch, err := c.compile(&s.Branches[i], namespace)
		if err != nil {
			return nil, err
		}
		if branchTarget, branchSchema := c.adopt(n, branch); branch.kind != nullKind {
			n.present, target, schema = branch, branchTarget, branchSchema
			others++
		}
	}
	n.Schema.Type = record.TypeJSON
	if others == 1 {
		n.Schema = *schema
	}
	n.Schema.Optional = others < len(s.Branches)
	if others == 1 && n.Schema.Optional && target.Kind() != reflect.Interface {
		n.target = reflect.PointerTo(target)
	} else {
		n.target = c.generic()
	}
	return n, nil
}
