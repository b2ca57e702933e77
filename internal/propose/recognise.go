package propose

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/transform/format/registry"
)

// A sample is a decoded record, out of its envelope. A part that it lacks is absent.
type sample struct{ key, row part }

type part struct {
	record.Value
	schema *record.Schema
}

// decode settles the formats and the envelope, and returns the records that fit them.
func (p *Proposal) decode(ctx context.Context, records []record.Record) (samples []sample, err error) {
	value, key := commonest(records, format.ValuePart), commonest(records, format.KeyPart)
	if key == format.Registry && value != format.Registry && p.Registry == "" {
		key = format.Bytes // A small binary integer starts as a frame does.
	}
	opened := format.Config{Value: value, Key: key}
	if value == format.Registry || key == format.Registry {
		if p.Registry == "" {
			return nil, setting.Errorf("--registry", "is required: the records are in a schema registry's framing, so give its URL, such as http://localhost:8081")
		}
		opened.Registry = registryConfig(p.Registry)
	}
	formats, err := format.Open(opened)
	if err != nil {
		return nil, setting.Under(err, "format")
	}

	var rejects []*record.Reject
	for _, rec := range records {
		var s sample
		s.row, err = read(ctx, formats.Decoder(value, format.ValuePart), rec.Value, rec.Headers)
		if reject, bad := errors.AsType[*record.Reject](err); bad {
			rejects = append(rejects, reject)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%w; check --registry", err)
		}
		// A key that cannot be read only tells nothing of the primary key.
		s.key, _ = read(ctx, formats.Decoder(key, format.KeyPart), rec.Key, rec.Headers)
		samples = append(samples, s)
	}
	if len(rejects) > 0 {
		if !slices.ContainsFunc(samples, func(s sample) bool { return s.row.Kind != record.Absent }) {
			return nil, fmt.Errorf("the records look like %s, and none can be read so: %s", value, rejects[0].Detail)
		}
		p.notef("%d of the %d records cannot be read as %s, and would be rejected.", len(rejects), len(records), value)
	}

	p.Format = format.Config{Value: value}
	samples = p.unwrap(samples)
	// The key's format is written out only if the key is used, and auto would misread it.
	auto, used := format.Text, len(p.Key) > 0
	if p.Format.Envelope == format.Debezium {
		auto, used = value, used || key != format.Text
	}
	if used && key != auto && key != format.Bytes {
		p.Format.Key = key
	}
	if value == format.Registry || p.Format.Key == format.Registry {
		p.Format.Registry = opened.Registry
	}
	return samples, nil
}

// read takes a fresh decoder, so that the value lasts.
func read(ctx context.Context, decoder format.Decoder, data []byte, headers []record.Header) (part, error) {
	if data == nil {
		return part{}, nil
	}
	v, err := decoder.Decode(ctx, "", data, headers)
	return part{v, decoder.Schema()}, err
}

// commonest returns the format that most keys or values look like; text if all are null.
func commonest(records []record.Record, which format.Part) format.Name {
	votes, winner := map[format.Name]int{}, format.Text
	for _, rec := range records {
		data := rec.Value
		if which == format.KeyPart {
			data = rec.Key
		}
		if data == nil {
			continue
		}
		name := looksLike(data)
		if _, named := record.LastHeader(rec.Headers, registry.Header(string(which))); named {
			name = format.Registry
		}
		if votes[name]++; votes[name] > votes[winner] {
			winner = name
		}
	}
	return winner
}

func looksLike(data []byte) format.Name {
	text := bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	var members map[string]json.RawMessage
	switch {
	case len(data) >= 5 && data[0] == 0 && data[1] == 0:
		return format.Registry
	case json.Unmarshal(text, &members) == nil && len(members) == 2 && members["schema"] != nil && members["payload"] != nil:
		return format.ConnectJSON
	case json.Valid(text) && bytes.ContainsAny(text[:1], `{["`):
		return format.JSON
	case utf8.Valid(data) && !bytes.ContainsFunc(text, func(r rune) bool { return r < '\t' || r > '\r' && r < ' ' }):
		return format.Text
	}
	return format.Bytes
}

// unwrap opens Debezium's envelope, if most values have it.
func (p *Proposal) unwrap(samples []sample) []sample {
	var changes []sample
	values := 0
	for _, s := range samples {
		if s.row.Kind == record.Object {
			values++
		}
		op, after, before := s.row.Field("op"), s.row.Field("after"), s.row.Field("before")
		if !slices.Contains([]string{"r", "c", "u", "d"}, op.Text) || s.row.Field("source").Kind != record.Object {
			continue
		}
		if after.Kind == record.Object {
			changes = append(changes, sample{s.key, part{after, s.row.schema.Field("after")}})
		} else if before.Kind == record.Object {
			changes = append(changes, sample{s.key, part{before, s.row.schema.Field("before")}})
		}
	}
	if 2*len(changes) <= values {
		return samples
	}
	if p.Format.Envelope = format.Debezium; p.Format.Value == format.JSON {
		p.notef("Without schemas, Debezium sends dates and times as numbers, and decimals in base64. Give such columns their real types, and say how to read them under `types`.")
	}
	return changes
}
