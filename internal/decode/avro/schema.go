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
	"strings"

	"github.com/twmb/avro"

	"github.com/lockstep/lockstep/internal/decode/fault"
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
