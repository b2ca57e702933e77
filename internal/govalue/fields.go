// Package govalue converts between a program's own Go values and [record.Value]: inward much as
// encoding/json does, and outward as pgx does.
package govalue

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A field is one of a struct's, or of a struct that it embeds.
type field struct {
	name     string
	index    []int
	typ      reflect.Type
	omitZero bool
}

// fieldsOf lists a struct's exported fields, under the names that a tag gives them. An outer one hides an embedded one.
func fieldsOf(t reflect.Type, tag string) []field {
	all := appendFields(nil, t, tag, nil)
	return list.Filter(all, func(f field) bool {
		return !slices.ContainsFunc(all, func(outer field) bool {
			return len(outer.index) < len(f.index) && sqlname.FoldsAlike(outer.name, f.name)
		})
	})
}

// maxEmbedding ends a struct that embeds a pointer to itself.
const maxEmbedding = 8

func appendFields(fields []field, t reflect.Type, tag string, path []int) []field {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get(tag), ",")
		index, inner := slices.Concat(path, f.Index), pointee(f.Type)
		switch {
		case name == "-", len(path) > maxEmbedding:
		case f.Anonymous && name == "" && inner.Kind() == reflect.Struct && inner != timeType:
			fields = appendFields(fields, inner, tag, index)
		case f.IsExported():
			fields = append(fields, field{cmp.Or(name, f.Name), index, f.Type, slices.Contains(strings.Split(options, ","), "omitzero")})
		}
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}
