package mapping

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/internal/decode/schemaregistry"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// A redaction is the work on one record.
//
// Each secret becomes a token. Each expression that reads one is evaluated now,
// and its result is kept under its inputs, tokens and all. A [Restorer] then maps
// the value with the tokens, and looks such expressions up instead of running them.
type redaction struct {
	hider
	kept
	// original has the record in hand, and redacted what is kept of it.
	original, redacted *Mapper
	// entries are those for the record's topic, with their secrets and their bindings.
	entries  []*entry
	secrets  []secret
	bindings []*binding
	// read has the tokens that an expression reads, and shown the mask or hash to show for some.
	read       map[string]bool
	shown      map[string]string
	needsKafka bool
}

// Redact returns what a dead letter may keep of a record: nothing that an entry
// excludes, masks or hashes. targets are the tables that it may be mapped to.
func (p *Program) Redact(
	ctx context.Context, formats *format.Set, rec *record.Record, targets []*relation.Target,
) (*rejects.Redaction, error) {
	r := &redaction{hider: newHider(), original: p.NewMapper(formats), redacted: p.NewMapper(formats)}
	r.read, r.shown = map[string]bool{}, map[string]string{}
	r.kept = kept{Format: p.config.Format.Value, Results: map[call]record.Value{}, Tokens: map[string]string{}}
	r.gather(p.entries, rec.Topic, targets)
	r.original.scope.Record = rec
	r.original.message.reset(ctx, rec)
	value, err := r.original.message.Value()
	if errors.Is(err, record.ErrPassing) {
		return nil, err
	}
	shown := *rec
	if err != nil || p.config.Func != nil {
		// There is no telling where the secrets are.
		r.withholdAll(&shown)
	} else {
		r.redact(ctx, &shown, value)
	}
	var encoded bytes.Buffer
	err = gob.NewEncoder(&encoded).Encode(r.kept)
	return &rejects.Redaction{Key: shown.Key, Value: shown.Value, Headers: shown.Headers, Kept: encoded.Bytes(),
		NeedsKafka: r.needsKafka}, err
}

func (r *redaction) gather(entries []*entry, topic string, targets []*relation.Target) {
	r.entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !e.takesTopic(topic) })
	if len(r.entries) == 0 {
		// Any may come to take it, and none has worked out its masks.
		r.entries, r.needsKafka = entries, true
	}
	var secrets []secret
	for _, e := range r.entries {
		secrets = append(secrets, e.secrets()...)
		for _, target := range targets {
			if target.Spec != e.spec {
				continue
			}
			if b, err := bind(e, target); err == nil {
				r.bindings = append(r.bindings, b)
			}
		}
	}
	// A carrier comes last, so that the secrets within it are known as such.
	carriers := list.Filter(secrets, func(s secret) bool { return s.carrier })
	r.secrets = append(slices.DeleteFunc(secrets, func(s secret) bool { return s.carrier }), carriers...)
}

func (r *redaction) withholdAll(rec *record.Record) {
	r.needsKafka = true
	if rec.Value != nil {
		rec.Value = []byte(withheld)
	}
	if rec.Key != nil {
		rec.Key, r.Key = []byte(withheld), &decoded{Value: record.StringValue(withheld)}
	}
	rec.Headers = withholdHeaders(rec.Headers, func(header record.Header) bool { return namesSchema(header.Key) })
}

func (r *redaction) redact(ctx context.Context, rec *record.Record, value record.Value) {
	r.Value = &decoded{Value: detached(value), Described: r.original.message.valueSchema()}
	r.hideInValue(&r.Value.Value)
	if slices.ContainsFunc(r.secrets, func(s secret) bool { return s.carrier }) {
		// The secrets within carriers show only once those are opened.
		r.precompute(ctx, rec)
	}
	rec.Key = r.hideInKey(rec.Key, rec.Value == nil)
	rec.Headers = withholdHeaders(rec.Headers, r.keepsHeader)
	r.needsKafka = !r.precompute(ctx, rec) || r.needsKafka
	r.hideCopies(ctx, rec)
	if rec.Value != nil {
		rec.Value = r.show(r.Value.Value)
	}
}

func (r *redaction) hideInValue(value *record.Value) {
	enveloped := r.original.config.Format.Envelope == format.Debezium && value.Field("op").Kind == record.String
	for _, s := range r.secrets {
		if !enveloped && s.root == "value" {
			r.hideIn(value, s)
		}
		for i := 0; enveloped && i < len(value.Items); i++ {
			switch member := &value.Items[i]; {
			case member.Name == "source" && s.root == "source", (member.Name == "before" || member.Name == "after") && s.root == "value":
				r.hideIn(member, s)
			case !slices.Contains([]string{"source", "before", "after", "op"}, member.Name) && s.root == "value":
				// MongoDB's changes repeat fields in updateDescription.
				r.hide(member, s, false)
			}
		}
	}
}

// hideCopies hides the other fields that repeat a secret, such as a password's
// confirmation, but not one that a table takes: a retry needs that.
func (r *redaction) hideCopies(ctx context.Context, rec *record.Record) {
	const mostNames = 16
	isCopy := func(v *record.Value) bool { return v.Kind == record.String && quotes(*v, r.leaves) }
	var names []string
	walk(&r.Value.Value, func(v *record.Value) {
		if len(names) < mostNames && !slices.Contains(names, v.Name) && isCopy(v) {
			names = append(names, v.Name)
		}
	})
	for _, name := range names {
		before := detached(r.Value.Value)
		walk(&r.Value.Value, func(v *record.Value) {
			if v.Name == name && isCopy(v) {
				r.replace(v, true)
			}
		})
		if !r.precompute(ctx, rec) && !r.needsKafka {
			r.Value.Value = before
			r.precompute(ctx, rec)
		}
	}
}

// hideInKey returns the key to store, which is the same unless it holds a secret.
func (r *redaction) hideInKey(raw []byte, tombstone bool) []byte {
	if raw == nil {
		return nil
	}
	whole, err := r.original.message.keyAs(true)
	key := *whole
	schema, _ := r.original.message.keySchema() // Its error is the key's.
	if err == nil && key.Kind == record.Object {
		key = detached(key)
		for _, s := range r.secrets {
			if s.root == "key" || s.root == "value" && !s.carrier {
				r.hideIn(&key, s)
			}
		}
		for i := range key.Items {
			if quotes(key.Items[i], r.leaves) {
				r.hide(&key.Items[i], secret{carrier: true}, true)
			}
		}
	} else {
		isSecret := slices.ContainsFunc(r.secrets, func(s secret) bool { return s.root == "key" })
		text := record.StringValue(string(raw))
		// A tombstone has no value to compare its key with.
		if isSecret || quotes(text, r.leaves) || quotes(key, r.leaves) || tombstone && len(r.secrets) > 0 && !r.storesKey() {
			key = text
			r.replace(&key, !isSecret)
		}
	}
	if !hasToken(key) {
		return raw
	}
	r.Key = &decoded{Value: key, Described: schema}
	return valuetext.AppendText(nil, key)
}

// storesKey reports whether some table has the Kafka key, as it is, for its own.
func (r *redaction) storesKey() bool {
	key, err := r.original.message.Key()
	if err != nil {
		return false
	}
	for _, b := range r.bindings {
		for _, i := range b.target.Key {
			c := &b.columns[i]
			if c.formula != nil && c.formula.uses(needsKey) {
				return true
			}
			if _, err := c.codec.Append(nil, &key); err == nil && (c.formula == nil || c.formula.Plain()) {
				return true
			}
		}
	}
	return false
}

// keepsHeader holds for a header that the mapping reads, and that is no secret.
func (r *redaction) keepsHeader(header record.Header) bool {
	isSecret := func(s secret) bool {
		return s.root == "headers" && (len(s.fields) == 0 || sqlname.FoldsAlike(s.fields[0], header.Key))
	}
	readsIt := func(at place) bool { return at[0].Name == "headers" && (len(at) == 1 || at[1].Matches(header.Key)) }
	switch {
	case namesSchema(header.Key):
		return true
	case slices.ContainsFunc(r.secrets, isSecret), quotes(record.StringValue(string(header.Value)), r.leaves):
		return false
	case header.Key == newKeyHeader, header.Key == oldKeyHeader:
		return r.Key == nil
	}
	return slices.ContainsFunc(r.entries, func(e *entry) bool { return slices.ContainsFunc(e.consulted, readsIt) })
}

func namesSchema(header string) bool {
	return header == keySchemaHeader || header == schemaregistry.Header(string(format.ValuePart))
}

func withholdHeaders(headers []record.Header, keeps func(record.Header) bool) []record.Header {
	headers = slices.Clone(headers)
	for i, header := range headers {
		if header.Value != nil && !keeps(header) {
			headers[i].Value = []byte(withheld)
		}
	}
	return headers
}

// show returns the value for people to read and correct. A token gives way to its
// mask or hash, and a field that no row needs is left out.
func (r *redaction) show(value record.Value) []byte {
	isUnused := func(v record.Value) bool { return isToken(v) && !r.read[v.Text] && !r.needsKafka }
	value = detached(value)
	walk(&value, func(v *record.Value) {
		if v.Kind == record.Object {
			v.Items = slices.DeleteFunc(v.Items, isUnused)
		} else if result := r.shown[v.Text]; result != "" {
			v.Text = result
		}
	})
	if value.Kind == record.String {
		return []byte(value.Text)
	}
	return valuetext.AppendJSON(nil, value)
}

// walk visits v, and then the parts that it is left with.
func walk(v *record.Value, visit func(*record.Value)) {
	visit(v)
	for i := range v.Items {
		walk(&v.Items[i], visit)
	}
}
