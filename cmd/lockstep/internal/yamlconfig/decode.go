package yamlconfig

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/setting"
)

// A decoder fills a struct from the file's nodes, and gathers all the faults.
type decoder struct {
	file      *File
	lookupEnv func(string) (string, bool)
	// keys are the paths of all settings, to tell where a stray key belongs.
	keys   []string
	faults []error
}

func (d *decoder) errorf(node *yaml.Node, path []string, format string, args ...any) {
	d.faults = append(d.faults, d.file.faultAt(positionOf(node), path, fmt.Sprintf(format, args...)))
}

// sound reports whether node means what it seems to, and notes a fault if not.
func (d *decoder) sound(node *yaml.Node, path []string) bool {
	problem := misreading(node)
	if problem != "" {
		d.errorf(node, path, "%s", problem)
	}
	return problem == ""
}

func (d *decoder) decode(at *place, into reflect.Value) {
	if data, ok := reflect.TypeAssert[*Data](into.Addr()); ok {
		*data = d.data(at)
		return
	}
	node, want := at.value, shapeOf(pointee(into.Type()))
	if !d.sound(node, at.path) {
		return
	}
	if null(node) {
		// A section may be empty, as when all its lines are commented out. In a map
		// of texts, null is a word like any other.
		switch {
		case want.single == noSingle && want.collection != asList && !at.inMap:
			return
		case blank(node):
			d.errorf(at.key, at.path, "has no value; write %s, or remove it", want)
			return
		case !at.inMap || want.single != asString:
			d.errorf(node, at.path, "cannot be null; remove it to get the default, or put quotes around a text")
			return
		}
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch scalar := node.Kind == yaml.ScalarNode; {
	case scalar && want.single != noSingle:
		if d.expand(at) {
			d.single(at, at.text, into)
		}
	case scalar && want.collection == asList && shapeOf(into.Type().Elem()).single != noSingle:
		d.shortList(at, into)
	case want.collection == asJSON:
		d.viaJSON(at, into)
	case node.Kind == yaml.SequenceNode && want.collection == asList:
		elements := d.elements(at)
		into.Set(reflect.MakeSlice(into.Type(), len(elements), len(elements)))
		for i, element := range elements {
			d.decode(element, into.Index(i))
		}
	case node.Kind == yaml.MappingNode && want.collection == asMap:
		d.dictionary(at, into)
	case node.Kind == yaml.MappingNode && want.collection == asStruct:
		d.section(at, into)
	default:
		d.errorf(node, at.path, "must be %s, not %s", want, found(node, want))
	}
}

// found describes a node of the wrong kind, with the likely remedy.
func found(node *yaml.Node, want shape) string {
	what := "keys with values"
	switch node.Kind {
	case yaml.ScalarNode:
		if strings.Contains(node.Value, ":") {
			return "a single value; put a space after the key's colon"
		}
		return "a single value"
	case yaml.SequenceNode:
		what = "a list"
	}
	switch {
	case want.single == asString && node.Style&yaml.FlowStyle != 0:
		return what + "; if the brackets are part of the text, " + quoteIt
	case want.collection == asList:
		return what + `; start each entry with "- "`
	}
	return what
}

// shortList reads a list that is written as one value, as a variable gives it.
func (d *decoder) shortList(at *place, into reflect.Value) {
	if !d.expand(at) || at.text == "" {
		return
	}
	parts := strings.Split(at.text, ",")
	into.Set(reflect.MakeSlice(into.Type(), len(parts), len(parts)))
	for i, part := range parts {
		if words := strings.Fields(part); len(words) == 1 && !strings.HasPrefix(part, "[") {
			d.single(at, words[0], into.Index(i))
		} else {
			d.errorf(at.value, at.path, `must be a list: write [a, b], or each entry on a line that starts with "- "`)
			return
		}
	}
}

func (d *decoder) dictionary(at *place, into reflect.Value) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, entry := range d.entries(at) {
		key, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if strings.Contains(entry.key.Value, "${") {
			d.errorf(entry.key, entry.path, "variables are replaced in values only; write the key out")
		} else if err := parseSingle(entry.key.Value, key); err != nil {
			d.errorf(entry.key, entry.path, "the key %v", err)
		}
		entry.inMap, entry.language = true, at.language
		d.decode(entry, value)
		into.SetMapIndex(key, value)
	}
}

func (d *decoder) section(at *place, into reflect.Value) {
	fields := fieldsOf(into.Type())
	for _, entry := range d.entries(at) {
		key := entry.key.Value
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key })
		if i < 0 {
			if len(at.path) > 0 || !strings.HasPrefix(key, "x-") {
				d.errorf(entry.key, entry.path, "unknown setting%s", d.instead(key, fields))
			}
			continue
		}
		value := into.FieldByIndex(fields[i].Index)
		entry.language = language(fields[i].Tag.Get("language"))
		d.decode(entry, value)
		if text := reflect.Indirect(value); fields[i].Tag.Get("path") == "true" && text.IsValid() &&
			text.String() != "" && !filepath.IsAbs(text.String()) {
			text.SetString(filepath.Join(filepath.Dir(d.file.name), text.String()))
		}
	}
}

// instead tells what an unknown key may have been meant as.
func (d *decoder) instead(key string, fields []field) string {
	names := list.Map(fields, func(f field) string { return f.key })
	var homes []string
	for _, path := range d.keys {
		if path == key {
			homes = append(homes, "at the top level")
		} else if home, ok := strings.CutSuffix(path, "."+key); ok {
			homes = append(homes, "under "+home)
		}
	}
	advice := setting.Suggest(key, names)
	switch {
	case strings.Contains(key, ".") && slices.Contains(d.keys, key):
		return "; write each part of the name as a key of its own, indented under the one before"
	case len(homes) > 0 && advice != "":
		return advice + " Otherwise it belongs " + strings.Join(homes, " or ")
	case len(homes) > 0:
		return "; it belongs " + strings.Join(homes, " or ") + ", so check its indentation"
	case advice != "":
		return advice
	}
	return "; the settings here are " + strings.Join(names, ", ")
}

func (d *decoder) elements(at *place) []*place {
	elements := make([]*place, len(at.value.Content))
	for i, node := range at.value.Content {
		elements[i] = d.file.add(slices.Concat(at.path, []string{strconv.Itoa(i)}), node, node)
	}
	return elements
}

// entries returns the entries of a mapping, merged ones included.
func (d *decoder) entries(at *place) []*place {
	var entries []*place
	taken := map[string]bool{}
	for _, pair := range d.pairs(at.value, at.path) {
		if name := pair.key.Value; !taken[name] {
			taken[name] = true
			entries = append(entries, d.file.add(slices.Concat(at.path, []string{name}), pair.key, pair.value))
		}
	}
	return entries
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's own pairs, then those of its merge key in the order
// in which they take precedence.
func (d *decoder) pairs(mapping *yaml.Node, path []string) []pair {
	var own, merged []pair
	lines := map[string]int{}
	for nodes := range slices.Chunk(mapping.Content, 2) {
		key, value := resolve(nodes[0]), resolve(nodes[1])
		keyPath := slices.Concat(path, []string{key.Value})
		switch {
		case key.Kind != yaml.ScalarNode:
			d.errorf(key, path, "a key must be a name; if the brackets are part of a text, %s", quoteIt)
		case !d.sound(key, keyPath):
		case lines[key.Value] > 0:
			d.errorf(key, keyPath, "is already set on line %d; keep one of the two", lines[key.Value])
		case mapping.Style&yaml.FlowStyle != 0 && blank(value):
			// The key is not shown: it may be the rest of a password.
			d.errorf(key, path, "this key has no value; inside { }, put a space after each colon, "+
				"and single quotes around a value that contains a comma")
		case plain(key) && key.Value == "<<":
			merged = d.merge(value, keyPath)
		default:
			own = append(own, pair{key, value})
		}
		lines[key.Value] = key.Line
	}
	return append(own, merged...)
}

func (d *decoder) merge(value *yaml.Node, path []string) (merged []pair) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if resolve(source).Kind == yaml.MappingNode {
			merged = append(merged, d.pairs(resolve(source), path[:len(path)-1])...)
		} else {
			d.errorf(source, path, "only keys with values can be merged, as in <<: *defaults")
		}
	}
	return merged
}
