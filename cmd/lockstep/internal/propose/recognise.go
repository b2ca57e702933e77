package propose

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/decode/schemaregistry"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// A sample is a decoded record, out of its envelope. A part that it lacks is absent.
type sample struct{ key, row part }

type part struct {
	record.Value
	schema *record.Schema
}

// openFormats finds the formats of most records.
func (p *Proposal) openFormats(records []record.Record) (found format.Config, formats *format.Set, err error) {
	value, key := commonest(records, format.ValuePart), commonest(records, format.KeyPart)
	if key == format.Registry && value != format.Registry && p.Registry == "" {
		key = format.Bytes // A small binary integer starts as a frame does.
	}
	if hasJSONLines(records) {
		value = format.Text
	}
	found = format.Config{Value: value, Key: key}
	if value == format.Registry || key == format.Registry {
		if p.Registry == "" {
			return found, nil, setting.Errorf("--registry",
				"is required: the records are in a schema registry's framing, so give its URL, such as http://localhost:8081")
		}
		found.Registry = registryConfig(p.Registry)
	}
	formats, err = format.Open(found)
	return found, formats, setting.Under(err, "format")
}

// decode finds the formats and the envelope, and returns the rows of the records that fit them.
func (p *Proposal) decode(ctx context.Context, records []record.Record) (found format.Config, samples []sample, err error) {
	found, formats, err := p.openFormats(records)
	if err != nil {
		return found, nil, err
	}
	value, key := found.Value, found.Key
	var rejects []*record.Reject
	for _, rec := range records {
		p.foreignFraming = cmp.Or(p.foreignFraming, schemaregistry.ForeignFraming(string(format.ValuePart), rec.Value, rec.Headers))
		var s sample
		s.row, err = read(ctx, formats.Decoder(value, format.ValuePart), &rec, rec.Value)
		if reject, bad := errors.AsType[*record.Reject](err); bad {
			rejects = append(rejects, reject)
			continue
		} else if err != nil {
			return found, nil, fmt.Errorf("%w; check --registry", err)
		}
		// A key that cannot be read only tells nothing of the primary key.
		s.key, _ = read(ctx, formats.Decoder(key, format.KeyPart), &rec, rec.Key)
		samples = append(samples, s)
	}
	if len(rejects) > 0 {
		if !slices.ContainsFunc(samples, func(s sample) bool { return s.row.Kind != record.Absent }) {
			return found, nil, fmt.Errorf("the records look like %s, and none can be read so: %s", value, rejects[0].Detail)
		}
		p.notef("%d of the %d records cannot be read as %s, and would be rejected.", len(rejects), len(records), value)
	}

	p.Format = format.Config{Value: value}
	return found, p.findRows(samples, hasJSONLines(records)), nil
}

// chooseKeyFormat writes out the key's format only if the key is used, and auto would misread it.
func (p *Proposal) chooseKeyFormat(found format.Config) {
	auto, used := format.Text, len(p.Primary) > 0
	if p.Format.Envelope == format.Debezium {
		auto, used = found.Value, used || found.Key != format.Text
	}
	if used && found.Key != auto && found.Key != format.Bytes {
		p.Format.Key = found.Key
	}
	if found.Value == format.Registry || p.Format.Key == format.Registry {
		p.Format.Registry = found.Registry
	}
}

// read takes a fresh decoder, so that the value lasts.
func read(ctx context.Context, decoder format.Decoder, rec *record.Record, data []byte) (part, error) {
	if data == nil {
		return part{}, nil
	}
	var v record.Value
	err := decoder.Decode(ctx, &v, rec.Topic, data, rec.Headers)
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
		if frame, _ := record.LastHeader(rec.Headers, schemaregistry.Header(string(which))); frame != nil {
			name = format.Registry
		} else if name != format.JSON && schemaregistry.ForeignFraming(string(which), data, rec.Headers) != "" {
			name = format.Bytes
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
