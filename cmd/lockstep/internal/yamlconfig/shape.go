package yamlconfig

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A shape is what a Go type takes from YAML. The decoder and the schema both go
// by it.
type shape struct {
	single     single
	collection collection
}

// single is how a type reads one value.
type single uint8

const (
	noSingle single = iota
	asString
	asBool
	asInt
	asUint
	asFloat
	asDuration
	asText
)

// collection is how a type reads a mapping or a list.
type collection uint8

const (
	noCollection collection = iota
	asList
	asMap
	asStruct
	asJSON
)

func shapeOf(t reflect.Type) shape {
	var s shape
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		s.single = asDuration
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		s.single = asText
	case t.Kind() == reflect.String:
		s.single = asString
	case t.Kind() == reflect.Bool:
		s.single = asBool
	case zero.CanInt():
		s.single = asInt
	case zero.CanUint():
		s.single = asUint
	case zero.CanFloat():
		s.single = asFloat
	}
	switch {
	case len(fieldsOf(t)) > 0:
		s.collection = asStruct
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		s.collection = asJSON
	case t.Kind() == reflect.Map:
		s.collection = asMap
	case t.Kind() == reflect.Slice && s.single == noSingle:
		s.collection = asList
	}
	return s
}

// String says what to write.
func (s shape) String() string {
	single := [...]string{
		asString: "text", asBool: "true or false", asInt: "a whole number", asUint: "a whole number, 0 or more",
		asFloat: "a number, such as 0.5", asDuration: "a duration with its unit, such as 500ms, 30s, 5m or 24h",
		asText: "a single value",
	}[s.single]
	const mapping = "keys with values (key: value)"
	collection := [...]string{asList: "a list", asMap: mapping, asStruct: mapping, asJSON: mapping}[s.collection]
	if single != "" && collection != "" {
		return single + ", or " + collection
	}
	return single + collection
}

type field struct {
	reflect.StructField
	key string
	// owner declares the field: it differs from the struct that it is inlined in.
	owner reflect.Type
}

func fieldsOf(t reflect.Type) []field {
	if t.Kind() != reflect.Struct {
		return nil
	}
	var fields []field
	for declared := range t.Fields() {
		key, options, _ := strings.Cut(declared.Tag.Get("yaml"), ",")
		if slices.Contains(strings.Split(options, ","), "inline") {
			for _, inner := range fieldsOf(declared.Type) {
				inner.Index = slices.Concat(declared.Index, inner.Index)
				fields = append(fields, inner)
			}
		} else if key != "" && key != "-" {
			fields = append(fields, field{StructField: declared, key: key, owner: t})
		}
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Keys lists the path of every setting of T, sections included, in the order of
// declaration: kafka, kafka.brokers, tables, tables[].name. The keys of a map
// show as *.
func Keys[T any]() []string { return appendKeys(nil, "", reflect.TypeFor[T]()) }

func appendKeys(keys []string, path string, t reflect.Type) []string {
	switch t = pointee(t); shapeOf(t).collection {
	case asList:
		return appendKeys(keys, path+"[]", t.Elem())
	case asMap:
		return appendKeys(keys, path+".*", t.Elem())
	case asStruct:
		for _, f := range fieldsOf(t) {
			key := strings.TrimPrefix(path+"."+f.key, ".")
			keys = appendKeys(append(keys, key), key, f.Type)
		}
	}
	return keys
}
