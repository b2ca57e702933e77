package connect

import (
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/record"
)

// A subschema is a part of a JSON Schema.
type subschema struct {
	record.Value
	// document names the file that it lies in; the main one has no name.
	document string
}

func (s subschema) with(v record.Value) subschema { return subschema{v, s.document} }

// An address is a file, and one of its $id or nothing.
type address struct{ document, id string }

// documents has the files of a JSON Schema, and their parts that have an $id.
type documents map[address]subschema

func (d documents) add(name, text string) error {
	root, err := json.Parse(text)
	d[address{document: name}] = subschema{root, name}
	d.addIDs(subschema{root, name})
	return err
}

func (d documents) addIDs(s subschema) {
	if id := s.Field("$id").Text; strings.HasPrefix(id, "#") {
		d[address{s.document, id}] = s
	} else if id != "" {
		d[address{document: id}] = s
	}
	for _, item := range s.Items {
		d.addIDs(s.with(item))
	}
}

// follow returns what the $ref of s leads to, which is absent if it is in none of the files.
func (d documents) follow(s subschema) subschema {
	name, fragment, _ := strings.Cut(s.Field("$ref").Text, "#")
	if name == "" {
		name = s.document
	} else if _, found := d[address{document: name}]; !found {
		name = path.Join(path.Dir(s.document), name)
	}
	if identified, found := d[address{name, "#" + fragment}]; found {
		return identified
	}
	target := d[address{document: name}]
	pointer, _ := url.PathUnescape(fragment) // One that is malformed leads to the root.
	for step := range strings.SplitSeq(pointer, "/") {
		if i, err := strconv.Atoi(step); err == nil && target.Kind == record.Array && i >= 0 && i < len(target.Items) {
			target.Value = target.Items[i]
		} else if step != "" {
			target.Value = target.Field(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
		}
	}
	return target
}

// layers are the subschemas that all describe one value, the outermost first.
type layers []subschema

// flatten appends s, and what it includes: by $ref, by allOf, or as the one branch beside null.
func (d documents) flatten(all layers, s subschema) layers {
	isSame := func(other subschema) bool { return other.key() == s.key() }
	if s.Kind != record.Object || slices.ContainsFunc(all, isSame) {
		return all
	}
	all = append(all, s)
	if s.Field("$ref").Kind == record.String {
		all = d.flatten(all, d.follow(s))
	}
	for _, part := range s.Field("allOf").Items {
		all = d.flatten(all, s.with(part))
	}
	if branches := s.branches(); len(branches) == 1 {
		all = d.flatten(all, branches[0])
	}
	return all
}

// branches lists those of a union, without null.
func (s subschema) branches() (branches []subschema) {
	for _, branch := range slices.Concat(s.Field("oneOf").Items, s.Field("anyOf").Items) {
		if branch.Field("type").Text != "null" {
			branches = append(branches, s.with(branch))
		}
	}
	return branches
}

// branches lists those of the unions that flatten has left.
func (l layers) branches() (branches []subschema) {
	for _, s := range l {
		if several := s.branches(); len(several) > 1 {
			branches = append(branches, several...)
		}
	}
	return branches
}

// keyword returns the first that any layer has.
func (l layers) keyword(name string) subschema {
	for _, s := range l {
		if v := s.Field(name); v.Kind != record.Absent {
			return s.with(v)
		}
	}
	return subschema{}
}

// jsonType returns the one type beside null, if there is just one.
func (l layers) jsonType() string {
	declared := l.keyword("type")
	if declared.Kind == record.Array {
		types := slices.DeleteFunc(slices.Clone(declared.Items), func(v record.Value) bool { return v.Text == "null" })
		if len(types) == 1 {
			return types[0].Text
		}
	}
	if declared.Kind == record.Absent && l.keyword("properties").Kind == record.Object {
		return "object"
	}
	return declared.Text
}
