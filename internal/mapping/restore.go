package mapping

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// kept is what a redacted dead letter keeps for a retry. It is stored as a gob,
// so the names of its fields, and the numbers of [record.Kind], must stay.
type kept struct {
	Format format.Name
	// Value is nil if the record could not be redacted, and Key if it is stored as it came.
	Value, Key *decoded
	Results    map[call]record.Value
	// Tokens has the token that each shown mask or hash stands for.
	Tokens map[string]string
}

// install has a message decode to what is kept.
func (k *kept) install(m *Message) {
	m.value.decoder = k.Value
	if k.Key != nil {
		k.installKey(m)
	}
}

func (k *kept) installKey(m *Message) {
	m.key.decoder = k.Key
	if m.jsonKey.decoder != nil {
		m.jsonKey.decoder = k.Key
	}
}

// decoded is a [format.Decoder] that gives the same value for any bytes.
type decoded struct {
	Value     record.Value
	Described *record.Schema
}

func (d *decoded) Decode(_ context.Context, v *record.Value, _ string, _ []byte, _ []record.Header) error {
	*v = detached(d.Value)
	return nil
}

func (d *decoded) Schema() *record.Schema { return d.Described }

// A call is the digest of an expression and its inputs.
type call [sha256.Size]byte

func (f *formula) call(inputs []byte) call {
	return sha256.Sum256(fmt.Appendf(nil, "%q%s", f.source, inputs))
}

// inputs spells all that f reads in a scope, or returns nil if it may run on that.
// It may not on a token, though a path may lead to an object that has some.
func (f *formula) inputs(s *expr.Scope) (text []byte) {
	for _, path := range f.reads {
		v := input(s, path)
		if f.Plain() && (v.Kind != record.String || !strings.Contains(v.Text, mark)) {
			return nil
		}
		text = valuetext.AppendJSON(append(text, byte(v.Kind)), v)
	}
	if !bytes.Contains(text, []byte(mark)) {
		return nil
	}
	return text
}

// input returns the value at a path, or that which it cannot get past. What is
// the same throughout a record, such as its topic, is Absent.
func input(s *expr.Scope, path expr.Path) record.Value {
	if path.Variable == "headers" {
		var text []byte
		for _, header := range s.Record.Headers {
			if len(path.Fields) == 0 || path.Fields[0].Matches(header.Key) {
				text = fmt.Appendf(text, "%q%q", header.Key, header.Value)
			}
		}
		return record.StringValue(string(text))
	}
	v := map[string]record.Value{
		"value": s.Value, "key": s.Key, "item": s.Item, "before": s.Before, "source": s.Source, "index": record.IntValue(int64(s.Index)),
	}[path.Variable]
	for _, field := range path.Fields {
		member, err := field.In(v.Items)
		switch {
		case v.Kind != record.Object, err != nil:
			return v
		case member == nil:
			return record.Value{}
		}
		v = *member
	}
	return v
}

// ErrNotKept says that a redacted dead letter lacks something that its rows need.
var ErrNotKept = errors.New("the dead letter lacks what was redacted")

// A Restorer maps redacted dead letters, one after another.
type Restorer struct {
	program *Program
	formats *format.Set
	kept    kept
	// missed is set once a result was not kept. The mapping may pass over that error.
	missed bool
}

// NewRestorer returns a Restorer that decodes with formats.
func (p *Program) NewRestorer(formats *format.Set) (*Restorer, error) {
	own, err := Compile(p.config)
	if err != nil {
		return nil, err
	}
	r := &Restorer{program: own, formats: formats}
	for _, e := range own.entries {
		for _, f := range e.formulas() {
			f.Intercept(func(s *expr.Scope) (*record.Value, error) { return r.recall(f, s) })
		}
	}
	return r, nil
}

func (r *Restorer) recall(f *formula, s *expr.Scope) (*record.Value, error) {
	inputs := f.inputs(s)
	if inputs == nil {
		return nil, nil
	}
	result, found := r.kept.Results[f.call(inputs)]
	if !found {
		r.missed = true
		return nil, ErrNotKept
	}
	return &result, nil
}

// Restore returns a mapper for one record, from the Kept of its [rejects.Redaction].
// If its value is corrected, that is mapped instead, and may have masks and hashes
// as they were shown. Whatever the mapper returns, [Restorer.Lacked] must be asked.
func (r *Restorer) Restore(rec *record.Record, encoded []byte, corrected bool) (*Mapper, error) {
	r.kept, r.missed = kept{}, false
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&r.kept); err != nil {
		return nil, fmt.Errorf("reading what the dead letter keeps: %w", err)
	}
	m := r.program.NewMapper(r.formats)
	switch {
	case corrected:
		m.message.value.decoder = correction{m.message.value.decoder, r.kept.Tokens}
	case rec.Value == nil:
	case r.kept.Value == nil, r.kept.Format != r.program.config.Format.Value:
		return nil, ErrNotKept
	default:
		m.message.value.decoder = r.kept.Value
	}
	if r.kept.Key != nil && bytes.Contains(rec.Key, []byte(mark)) {
		r.kept.installKey(&m.message)
	}
	return m, nil
}

// Lacked reports whether the last mapper's outcome depends on what was redacted, and so must not be used.
func (r *Restorer) Lacked(rows []relation.Row, err error) bool {
	if reject, ok := errors.AsType[*record.Reject](err); ok && strings.Contains(reject.Detail, mark) {
		return true
	}
	return r.missed || slices.ContainsFunc(rows, func(row relation.Row) bool { return bytes.Contains(row.Cells, []byte(mark)) })
}

// A correction decodes a corrected value, and puts back the token of each mask
// or hash that is still as it was shown. Taken for its input, a hash would be hashed again.
type correction struct {
	format.Decoder
	tokens map[string]string
}

func (c correction) Decode(ctx context.Context, value *record.Value, topic string, data []byte, headers []record.Header) error {
	err := c.Decoder.Decode(ctx, value, topic, data, headers)
	*value = detached(*value)
	walk(value, func(v *record.Value) {
		text := strings.TrimSpace(v.Text)
		if token := c.tokens[text]; token != "" && text != "" {
			*v = record.StringValue(token).Named(v.Name)
		} else if v.Kind == record.Bytes && strings.HasPrefix(text, mark) {
			v.Kind = record.String
		}
	})
	return err
}
