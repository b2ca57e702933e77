package connect

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
)

// A JSONSchema has the types that Connect means by a JSON Schema. Goroutines may share it.
type JSONSchema struct{ root *node }

var connectWords = regexp.MustCompile(`"(connect\.(type|index|parameters|version)"|org\.apache\.kafka\.connect\.|io\.debezium\.)`)

// CompileJSONSchema returns nil if neither text nor its references, which are
// texts by their names, use Connect's types.
func CompileJSONSchema(text string, references map[string]string) (*JSONSchema, error) {
	texts := map[string]string{"": text}
	maps.Copy(texts, references)
	if !slices.ContainsFunc(slices.Collect(maps.Values(texts)), connectWords.MatchString) {
		return nil, nil
	}
	c := schemaCompiler{documents: documents{}, nodes: map[subschemaKey]*node{}, open: map[*node]bool{}}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if c.add(name, texts[name]) != nil {
			return nil, fmt.Errorf("a JSON Schema must be JSON, with no name twice in an object: mend %s", cmp.Or(name, "it"))
		}
	}
	root, err := c.compile(c.documents[address{}])
	return &JSONSchema{root}, err
}

// A subschemaKey is the same for subschemas that mean the same.
type subschemaKey struct{ document, text string }

func (s subschema) key() subschemaKey { return subschemaKey{s.document, s.Text} }

type schemaCompiler struct {
	documents
	// nodes has each once, so that a type may contain itself.
	nodes map[subschemaKey]*node
	// open has those that are being compiled.
	open map[*node]bool
}

// jsonTypes has the kind of each type's values, and their type where Connect names none.
var jsonTypes = map[string]struct {
	kind  record.Kind
	plain record.Type
}{
	"boolean": {record.Bool, record.TypeBool}, "string": {record.String, record.TypeString},
	"integer": {record.Number, record.TypeDecimal}, "number": {record.Number, record.TypeDecimal},
	"array": {record.Array, record.TypeArray}, "object": {record.Object, record.TypeObject},
}

func (c *schemaCompiler) compile(s subschema) (*node, error) {
	if known, found := c.nodes[s.key()]; found {
		return known, nil
	}
	all := c.flatten(nil, s)
	n := &node{spelling: all.jsonType(), kind: jsonTypes[all.jsonType()].kind}
	n.Schema.Type = cmp.Or(jsonTypes[n.spelling].plain, record.TypeJSON)
	c.nodes[s.key()], c.open[n] = n, true
	defer delete(c.open, n)

	var err error
	switch {
	case all.isUnion():
		n.Schema.Type = record.TypeJSON
		err = c.union(n, all, map[subschemaKey]bool{})
	case n.kind == record.Array:
		n.base = record.TypeArray
		if n.items, err = c.compile(all.keyword("items")); err == nil {
			n.Schema.Element = c.describe(n.items)
		}
	case n.kind == record.Object:
		err = c.object(n, all)
	default:
		err = n.compileScalar(all)
	}
	n.Schema.Name, n.Schema.Optional = all.keyword("title").Text, true
	return n, err
}

// describe keeps cycles out of the description.
func (c *schemaCompiler) describe(n *node) *record.Schema {
	if c.open[n] {
		return &record.Schema{Type: record.TypeJSON, Optional: true}
	}
	return &n.Schema
}

// compileScalar leaves n without a base, and so unchecked, unless Connect gives it a type.
func (n *node) compileScalar(all layers) error {
	name, declared := all.keyword("title").Text, all.keyword("connect.type").Text
	spelling := cmp.Or(declared, n.spelling)
	if name == "org.apache.kafka.connect.data.Decimal" {
		spelling = "bytes"
	} else if spelling == "integer" {
		spelling = "int64"
	}
	base := baseTypes[spelling]
	if base == "" || base == record.TypeArray || base == record.TypeMap || base == record.TypeObject {
		return nil
	}
	meant, err := logical.Connect(name, base, parametersOf(all.keyword("connect.parameters").Value))
	if err == nil && (declared != "" || meant.Schema.Type != base) {
		n.Type, n.base, n.spelling = meant, base, spelling
	}
	return err
}

func (c *schemaCompiler) object(n *node, all layers) (err error) {
	var properties []subschema
	for _, s := range all {
		for _, property := range s.Field("properties").Items {
			properties = append(properties, s.with(property))
		}
	}
	if len(properties) == 0 {
		n.base, n.Schema.Type, n.keys = record.TypeMap, record.TypeMap, &node{base: record.TypeString}
		n.items, err = c.compile(all.keyword("additionalProperties"))
		return err
	}
	if n.Type, err = logical.Connect(all.keyword("title").Text, record.TypeObject, nil); err != nil {
		return err
	}
	n.base, n.byName = record.TypeObject, map[string]*node{}
	slices.SortStableFunc(properties, func(a, b subschema) int { return cmp.Compare(a.connectIndex(), b.connectIndex()) })
	for _, property := range properties {
		if n.byName[property.Name] != nil {
			continue
		}
		field, err := c.compile(property)
		if err != nil {
			return fmt.Errorf("%s: %w", property.Name, err)
		}
		n.fields, n.byName[property.Name] = append(n.fields, field), field
		n.Schema.Fields = append(n.Schema.Fields, record.SchemaField{Name: property.Name, Schema: c.describe(field)})
	}
	return nil
}

func (s subschema) connectIndex() int {
	index, _ := strconv.Atoi(s.Field("connect.index").Text) // Without one, the order is the text's.
	return index
}

// isUnion holds where only the branches say what a value is.
func (l layers) isUnion() bool {
	isOpen := l.jsonType() == "" || l.jsonType() == "object" && l.keyword("properties").Kind == record.Absent
	return isOpen && len(l.branches()) > 0
}

// union takes in the branches of the unions among its own, so that none leads back to it.
func (c *schemaCompiler) union(n *node, all layers, seen map[subschemaKey]bool) error {
	for _, s := range all.branches() {
		if seen[s.key()] {
			continue
		}
		seen[s.key()] = true
		if inner := c.flatten(nil, s); inner.isUnion() {
			if err := c.union(n, inner, seen); err != nil {
				return err
			}
			continue
		}
		branch, err := c.compile(s)
		if err != nil {
			return err
		}
		n.branches = append(n.branches, branch)
	}
	return nil
}

// branchFor returns the first branch of v's kind that knows the most of its members.
func (n *node) branchFor(v *record.Value) (best *node) {
	most := -1
	for _, branch := range n.branches {
		if branch.kind != v.Kind {
			continue
		}
		known := 0
		for i := range v.Items {
			if branch.byName[v.Items[i].Name] != nil {
				known++
			}
		}
		if known > most {
			best, most = branch, known
		}
	}
	// A decimal is declared a number, even if it comes in base64.
	isBytes := func(branch *node) bool { return branch.base == record.TypeBytes && v.Kind == record.String }
	if i := slices.IndexFunc(n.branches, isBytes); best == nil && i >= 0 {
		return n.branches[i]
	}
	return best
}

// A Reader reads one document of a JSONSchema after another, in one goroutine.
type Reader struct {
	root *node
	json *json.Parser
	text *arena.Arena
}

// NewReader returns a Reader whose values lie in parser and in a.
func (s *JSONSchema) NewReader(parser *json.Parser, a *arena.Arena) *Reader {
	return &Reader{root: s.root, json: parser, text: a}
}

// Schema describes the values.
func (r *Reader) Schema() *record.Schema { return &r.root.Schema }

// Parse fills v, which is Absent, from data, which must never change. The value's Items last
// until the next call. Every error is a [record.Reject].
func (r *Reader) Parse(v *record.Value, data []byte) error {
	if err := r.json.Parse(v, data); err != nil {
		return err
	}
	r.text.Reset(len(data))
	return r.root.convert(v, r.text)
}
