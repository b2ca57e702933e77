// Package avro reads Avro's binary encoding as values, given the writer's schema.
//
// The library parses and checks the schema. A [Reader] follows it through the
// bytes, straight to values.
package avro

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/twmb/avro"

	"github.com/lockstep/lockstep/internal/decode/fault"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/internal/typelabel"
	"github.com/lockstep/lockstep/record"
)

// A Schema is a compiled Avro schema. Goroutines may share it.
type Schema struct{ root *node }

// Compile reads a schema in JSON. Each of references defines named types for
// the references after it, and for text.
func Compile(text string, references ...string) (*Schema, error) {
	var (
		cache  avro.SchemaCache
		parsed *avro.Schema
		names  = avro.WithLaxNames(avro.JavaNaming)
	)
	for _, source := range append(references[:len(references):len(references)], text) {
		source, err := withoutDefaults(source)
		if err != nil {
			return nil, fmt.Errorf("an Avro schema must be JSON: %w", err)
		}
		if parsed, err = cache.Parse(source, names); err != nil {
			return nil, err
		}
	}
	c := compiler{named: map[string]*node{}}
	root, err := c.compile(parsed.Root(), "")
	if err != nil {
		return nil, err
	}
	return &Schema{root}, nil
}

// IsBytes reports whether the whole schema is the type bytes.
func (s *Schema) IsBytes() bool { return s.root.kind == bytesKind && s.root.tag == "bytes" }

// withoutDefaults drops every default. Reading with the writer's schema uses
// none, and registries accept ill-typed ones that the library would refuse.
func withoutDefaults(text string) (string, error) {
	var out bytes.Buffer
	lenient := jsontext.AllowDuplicateNames(true)
	decoder := jsontext.NewDecoder(strings.NewReader(strings.TrimPrefix(text, fault.ByteOrderMark)), lenient)
	encoder := jsontext.NewEncoder(&out, lenient)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return out.String(), nil
		} else if err != nil {
			return "", err
		}
		if in, read := decoder.StackIndex(decoder.StackDepth()); in == '{' && read%2 == 1 && token.String() == "default" {
			err = decoder.SkipValue()
		} else {
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return "", err
		}
	}
}

// variable is the size of a type whose values start with a number.
const variable = -1

type kind uint8

const (
	nullKind kind = iota
	boolKind
	intKind
	floatKind
	doubleKind
	stringKind
	enumKind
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
	label typelabel.Label
	// names are a record's fields, or an enum's symbols. children are the types of
	// those fields, the one item type of an array or a map, or a union's branches.
	names    []string
	children []*node

	// size is the number of a value, unless that is read first. It must be from least to most.
	size        int
	least, most int64
	// hasBytes is set if the number counts the bytes that hold the value.
	hasBytes bool
	// open is set while a record's fields are being compiled.
	open bool
}

type compiler struct{ named map[string]*node }

func (c *compiler) compile(s *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{tag: s.Type, size: variable, least: math.MinInt64, most: math.MaxInt64}
	var base record.Type
	var err error
	switch s.Type {
	case "null":
		n.kind, base, n.size = nullKind, record.TypeJSON, 0
	case "boolean":
		n.kind, base, n.size, n.hasBytes = boolKind, record.TypeBool, 1, true
	case "int":
		n.kind, base, n.least, n.most = intKind, record.TypeInt32, math.MinInt32, math.MaxInt32
	case "long":
		n.kind, base = intKind, record.TypeInt64
	case "float":
		n.kind, base, n.size, n.hasBytes = floatKind, record.TypeFloat32, 4, true
	case "double":
		n.kind, base, n.size, n.hasBytes = doubleKind, record.TypeFloat64, 8, true
	case "string":
		n.kind, base, n.hasBytes = stringKind, record.TypeString, true
	case "enum":
		n.kind, base, n.names = enumKind, record.TypeString, s.Symbols
		n.least, n.most = 0, int64(len(s.Symbols)-1)
	case "bytes":
		n.kind, base, n.hasBytes = bytesKind, record.TypeBytes, true
	case "fixed":
		n.kind, base, n.size, n.hasBytes = bytesKind, record.TypeBytes, s.Size, true
	case "record", "error":
		n.kind, base, n.size = recordKind, record.TypeObject, 0
	case "array":
		n.kind, base, n.size = arrayKind, record.TypeArray, 0
	case "map":
		n.kind, base, n.size = mapKind, record.TypeMap, 0
	case "union":
		return c.union(s, namespace)
	default:
		return c.reference(s.Type, namespace)
	}
	var name string
	if n.kind == recordKind || n.kind == enumKind || s.Type == "fixed" {
		name = qualified(s.Name, s.Namespace)
		n.tag, c.named[name] = name, n
	}
	n.label = typelabel.Branch{Name: n.tag}.Label()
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

// addChild makes child a part of n, and returns its description.
func (n *node) addChild(child *node) *record.Schema {
	n.children = append(n.children, child)
	if child.open {
		return &record.Schema{Type: record.TypeJSON, Name: child.Schema.Name}
	}
	return &child.Schema
}

func (c *compiler) fields(n *node, fields []avro.SchemaField) error {
	namespace := n.tag[:max(0, strings.LastIndexByte(n.tag, '.'))]
	n.open = true
	for i := range fields {
		name := fields[i].Name
		child, err := c.compile(&fields[i].Type, namespace)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		n.names = append(n.names, name)
		n.Schema.Fields = append(n.Schema.Fields, record.SchemaField{Name: name, Schema: n.addChild(child)})
	}
	n.open = false
	return nil
}

func (c *compiler) items(n *node, items *avro.SchemaNode, namespace string) error {
	child, err := c.compile(items, namespace)
	if err != nil {
		return err
	}
	if schema := n.addChild(child); n.kind == arrayKind {
		n.Schema.Element = schema
	}
	return nil
}

func (c *compiler) union(s *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{kind: unionKind, size: variable, most: int64(len(s.Branches) - 1)}
	var schema *record.Schema
	others := 0
	for i := range s.Branches {
		branch, err := c.compile(&s.Branches[i], namespace)
		if err != nil {
			return nil, err
		}
		if described := n.addChild(branch); branch.kind != nullKind {
			schema = described
			others++
		}
	}
	n.Schema.Type = record.TypeJSON
	if others == 1 {
		n.Schema = *schema
	}
	n.Schema.Optional = others < len(s.Branches)
	return n, nil
}
