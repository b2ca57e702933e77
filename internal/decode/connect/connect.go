// Package connect reads what Kafka Connect's JsonConverter writes with schemas
// enabled: a payload, and the schema that gives it its types. It also reads the
// same types from the JSON Schemas that Confluent's converter registers.
package connect

import (
	"bytes"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

const (
	code = "invalid_connect_json"

	cachedSchemas, maxCachedSize = 1024, 256 << 10

	// JsonConverter writes these before the schema and before the payload.
	opening, middle = `{"schema":`, `,"payload":`
)

// A Cache holds the schemas seen lately, by their text. Goroutines may share it.
type Cache struct{ schemas *lru.Cache[string, *schema] }

type schema struct {
	text string
	root *node
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	schemas, _ := lru.New[string, *schema](cachedSchemas) // only a size below 1 fails
	return &Cache{schemas}
}

func (c *Cache) compile(text string) (*schema, error) {
	if known, found := c.schemas.Get(text); found {
		return known, nil
	}
	// Parsing again copies the text, so the cache keeps no record alive.
	description, err := json.Parse(text)
	if err != nil {
		return nil, err
	}
	root, err := compile(description)
	if err != nil {
		return nil, rejects.Within("schema", err)
	}
	compiled := &schema{description.Text, root}
	if len(text) <= maxCachedSize {
		if earlier, found, _ := c.schemas.PeekOrAdd(compiled.text, compiled); found {
			return earlier, nil
		}
	}
	return compiled, nil
}

// A Parser reads one record after another, in one goroutine.
type Parser struct {
	cache *Cache
	json  json.Parser
	text  arena.Arena
	last  *schema
}

// NewParser returns a Parser that keeps its schemas in cache.
func NewParser(cache *Cache) *Parser { return &Parser{cache: cache} }

// Parse fills v, which is Absent, with the typed payload of data, which must never change.
// Its Items last until the next call. Every error is a [record.Reject].
func (p *Parser) Parse(v *record.Value, data []byte) error {
	if rest, found := p.afterKnownSchema(data); !found || p.json.Parse(v, rest) != nil {
		if err := p.whole(v, data); err != nil {
			return err
		}
	}
	if p.last == nil {
		return nil
	}
	p.text.Reset(len(data))
	if err := p.last.root.convert(v, &p.text); err != nil {
		return rejects.Within("payload", err)
	}
	return nil
}

// Schema describes the payload last parsed. It is nil if its schema was null.
func (p *Parser) Schema() *record.Schema {
	if p.last == nil {
		return nil
	}
	return &p.last.root.Schema
}

// afterKnownSchema returns the text of the payload, if data is laid out as JsonConverter
// does it and its schema is known. The schema is most of the record.
func (p *Parser) afterKnownSchema(data []byte) (payload []byte, found bool) {
	if !bytes.HasPrefix(data, []byte(opening)) || data[len(data)-1] != '}' {
		return nil, false
	}
	members := data[len(opening) : len(data)-1]
	text := valuetext.Borrow(members)
	if p.last == nil || !strings.HasPrefix(text, p.last.text) {
		schemaText, _, _ := strings.Cut(text, middle)
		if p.last, found = p.cache.schemas.Get(schemaText); !found {
			return nil, false
		}
	}
	return bytes.CutPrefix(members[len(p.last.text):], []byte(middle))
}

func (p *Parser) whole(v *record.Value, data []byte) error {
	p.last = nil
	*v = record.Value{}
	err := p.json.Parse(v, data)
	if err != nil {
		return err
	}
	description, payload := v.Field("schema"), v.Field("payload")
	if len(v.Items) != 2 || description.Kind == record.Absent || payload.Kind == record.Absent {
		return record.Rejectf(code, "this is not an object of exactly the members schema and payload: "+
			"use the format json if the converter has schemas.enable=false")
	}
	switch description.Kind {
	case record.Null:
	case record.Object:
		p.last, err = p.cache.compile(description.Text)
	default:
		err = record.Rejectf(code, "the schema is %s, and must be an object or null", description.Kind)
	}
	*v = payload.Named("")
	return err
}
