package mapping_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/transform/format"
)

// hidden starts every secret in these records.
const hidden = "s3cret"

// A letter is a record as it was redacted.
type letter struct {
	*rejects.Redaction
	origin input
}

func openFormats(t *testing.T, config string) *format.Set {
	formats, err := format.Open(configure(t, config).Format)
	must(t, err)
	return formats
}

// redact checks that no secret stays.
func (r *rig) redact(formats *format.Set, in input) letter {
	r.t.Helper()
	_, _ = r.rows(in) // It binds the targets, whatever becomes of the record.
	redaction, err := r.program.Redact(r.t.Context(), formats, &in.Record, slices.Collect(maps.Values(r.targets)))
	must(r.t, err)
	if all := fmt.Sprintf("%s %s %s %q", redaction.Key, redaction.Value, redaction.Headers, redaction.Kept); strings.Contains(strings.ToLower(all), hidden) {
		r.t.Errorf("a secret stays in %s", all)
	}
	return letter{redaction, in}
}

// restore returns the rows of a letter, or nil if they need what it lacks.
func (r *rig) restore(formats *format.Set, l letter, corrected []byte) []string {
	r.t.Helper()
	restorer, err := r.program.NewRestorer(formats)
	must(r.t, err)
	rec := l.origin.Record
	rec.Key, rec.Value, rec.Headers = l.Key, l.Value, l.Headers
	if corrected != nil {
		rec.Value = corrected
	}
	mapper, err := restorer.Restore(&rec, l.Kept, corrected != nil)
	if errors.Is(err, mapping.ErrNotKept) {
		return nil
	}
	must(r.t, err)
	rows, err := mapper.Map(r.t.Context(), &rec, r.catalog)
	if restorer.Lacked(rows, err) {
		return nil
	}
	must(r.t, err)
	return list.Map(rows, describe)
}

func TestARedactedRecordGivesTheSameRowsWithoutItsSecrets(t *testing.T) {
	const debezium = "format: {envelope: debezium}\n"
	for name, c := range map[string]struct {
		entry, prefix string
		in            input
		shown         string
	}{
		"exclude":           {entry: `exclude: [pass_word]`, in: value(`{"id":1,"passWord":"s3cret"}`), shown: `{"id":1}`},
		"mask":              {entry: `columns: {v: "mask(value.card, 2)"}`, in: value(`{"id":1,"card":"s3cret42"}`), shown: `{"id":1,"card":"******42"}`},
		"nested hash":       {entry: `columns: {v: "sha256(lower(value.user.email)).left(4)"}`, in: value(`{"id":1,"User":{"Email":"S3CRET"}}`), shown: `{"id":1,"User":{"Email":"1ec1"}}`},
		"two uses":          {entry: `where: 'value.email != ""', columns: {v: 'sha256(value.email)', doc: 'value.email.split("@")[1]'}`, in: value(`{"id":1,"email":"s3cret@example.com"}`)},
		"a part of it":      {entry: `exclude: [meta], columns: {v: value.meta.app}`, in: value(`{"id":1,"meta":{"app":"shop","token":"s3cret"}}`)},
		"whole object":      {entry: `exclude: [password], columns: {doc: value}`, in: value(`{"id":1,"password":"s3cret"}`), shown: `{"id":1}`},
		"into":              {entry: `exclude: [password], unknown_fields: {into: doc}`, in: value(`{"id":1,"x":{"password":"kept"},"password":"s3cret"}`)},
		"from":              {entry: `from: value.data, exclude: [password]`, in: value(`{"data":{"id":1,"password":"s3cret"}}`), shown: `{"data":{"id":1}}`},
		"each":              {entry: `each: value.all, exclude: [pin], columns: {v: "mask(item.card, 1)"}`, in: value(`{"all":[{"id":1,"card":"s3cret1","pin":"s3cret"},{"id":2,"card":"s3cret2"}]}`), shown: `{"all":[{"id":1,"card":"******1"},{"id":2,"card":"******2"}]}`},
		"equal masks":       {entry: `each: value, columns: {v: mask(item.card), doc: sha256(item.card)}`, in: value(`[{"id":1,"card":"s3cret1"},{"id":2,"card":"s3cret2"}]`)},
		"computed each":     {entry: `each: "value.all.filter(i, i.id > 1)", exclude: [pin]`, in: value(`{"all":[{"id":1,"pin":"s3cret1"},{"id":2,"pin":"s3cret2"}]}`).key("s3cret2")},
		"JSON in a string":  {entry: `from: from_json(value.body), exclude: [pin]`, in: value(`{"body":"{\"id\":1,\"pin\":\"s3cret\"}"}`)},
		"loop":              {entry: `columns: {doc: "value.cards.map(c, mask(c.number))", v: "value.cards[0].kind"}`, in: value(`{"id":1,"cards":[{"kind":"visa","number":"s3cret"}]}`)},
		"key with a copy":   {entry: `columns: {v: sha256(value.email)}`, in: value(`{"id":1,"email":"s3cret"}`).key("user:s3cret").header("from", "s3cret")},
		"copy in a field":   {entry: `exclude: [password, app], unknown_fields: ignore`, in: value(`{"id":1,"password":"s3cret","again":["is s3cret"],"app":"shop","v":"shop"}`)},
		"delete_when":       {entry: `mode: upsert, exclude: [meta], delete_when: 'value.meta.op == "delete"'`, in: value(`{"id":1,"meta":{"op":"delete","by":"s3cret"}}`)},
		"hashed key":        {entry: `columns: {v: sha256(key)}`, in: value(`{"id":1}`).key("s3cret")},
		"hashed header":     {entry: `columns: {v: sha256(headers.token), doc: headers.app}`, in: value(`{"id":1}`).header("token", "s3cret").header("app", "shop").header("auth", "s3cret2")},
		"text":              {prefix: "format: {value: text}\n", entry: `fields: none, columns: {id: offset, v: mask(value)}`, in: value(`s3cret`), shown: `******`},
		"tombstone":         {entry: `mode: upsert, exclude: [password]`, in: tombstone("7")},
		"hashed tombstone":  {entry: `mode: upsert, columns: {id: size(sha256(key))}`, in: tombstone("s3cret")},
		"before":            {prefix: debezium, entry: `exclude: [pin], columns: {v: mask(value.card)}`, in: value(`{"op":"u","source":{},"before":{"id":1,"pin":"s3cret1","card":"s3cret2"},"after":{"id":1,"pin":"s3cret3","card":"s3cret44"}}`).key(`{"id":1}`)},
		"hashed source key": {prefix: debezium, entry: `columns: {id: size(mask(value.email))}`, in: value(`{"op":"d","source":{},"before":{"email":"s3cret"},"after":null}`).key(`{"email":"s3cret"}`)},
		"typed values": {
			prefix: "format: {value: connect-json}\n", entry: `exclude: [pin]`,
			in: value(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int64"},{"field":"pin","type":"string"},{"field":"data","type":"bytes"}]},"payload":{"id":1,"pin":"s3cret","data":"/wA="}}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := c.prefix + "tables: [{name: t, " + c.entry + "}]"
			r, formats := newRig(t, config, "t(id int8 key, v text, doc jsonb, data bytea)"), openFormats(t, config)
			rows, err := r.rows(c.in)
			must(t, err)
			want := list.Map(rows, describe)
			l := r.redact(formats, c.in)
			if got := r.restore(formats, l, nil); len(want) == 0 || !slices.Equal(got, want) || l.NeedsKafka {
				t.Errorf("got %q, want %q; needs Kafka: %t", got, want, l.NeedsKafka)
			}
			if c.shown != "" && string(l.Value) != c.shown {
				t.Errorf("shown as %s, want %s", l.Value, c.shown)
			}
		})
	}
}

func TestSecretsAreFoundInRecordsOfTheWrongShape(t *testing.T) {
	const config = `tables: [{name: t, mode: upsert, exclude: [password], columns: {v: mask(value.user.card)}}]`
	r, formats := newRig(t, config, "t(id int8 key, v text)"), openFormats(t, config)
	for _, in := range []input{
		value(`{"password":"s3cret"`).key("s3cret").header("h", "s3cret"),
		value(`[{"password":"s3cret"}]`),
		value(`"{\"password\":\"s3cret\"}"`),
		value(`{"body":"{\"password\":\"s3cret\"}"}`),
		value(`{"schema":{},"payload":{"password":"s3cret","user":{"card":"s3cret"}}}`),
		value(`{"op":"u","before":{"password":"s3cret"},"after":{"password":"s3cret"}}`),
		value(`{"password":{"old":"s3cret"},"PASSWORD":["s3cret"],"user":"s3cret"}`),
		value(`{"password":"s3cret1","password":"s3cret2"}`),
		value(`{"user":[{"card":"s3cret"}]}`),
		tombstone("s3cret"),
	} {
		r.redact(formats, in)
	}
}

func TestARedactedRecordNeverGivesRowsThatNeedItsSecrets(t *testing.T) {
	for name, c := range map[string]struct{ tables, value string }{
		"undecodable":    {`{name: t, exclude: [v]}`, `{"v":"s3cret"`},
		"failed mask":    {`{name: t, columns: {v: mask(value.card)}}`, `{"id":1,"card":["s3cret"]}`},
		"also stored":    {`{name: t, columns: {doc: sha256(value.v)}}`, `{"id":1,"v":"s3cret"}`},
		"renamed":        {`{name: t, exclude: [pin], columns: {v: upper(value.pin)}}`, `{"id":1,"pin":"s3cret"}`},
		"in a document":  {`{name: t, columns: {v: mask(value.pin), doc: value}}`, `{"id":1,"pin":"s3cret"}`},
		"another stores": {`{name: t, exclude: [v]}, {name: t}`, `{"id":1,"v":"s3cret"}`},
	} {
		t.Run(name, func(t *testing.T) {
			config := "tables: [" + c.tables + "]"
			r, formats := newRig(t, config, "t(id int8 key, v text, doc jsonb)"), openFormats(t, config)
			l := r.redact(formats, value(c.value))
			if rows := r.restore(formats, l, nil); rows != nil || !l.NeedsKafka {
				t.Errorf("got %q; needs Kafka: %t", rows, l.NeedsKafka)
			}
		})
	}
}

func TestARedactedRecordUnderAMendedConfiguration(t *testing.T) {
	const config, columns = `tables: [{name: t, exclude: [pin], columns: {v: "mask(value.card, 2)"}}]`, "t(id int8 key, v text, pin text)"
	formats := openFormats(t, config)
	l := newRig(t, config, columns).redact(formats, value(`{"id":"#1","card":"s3cret42","pin":"s3cret"}`))
	for entry, want := range map[string][]string{
		`exclude: [pin], columns: {v: "mask(value.card, 2)", id: "value.id.substring(1)"}`: {"t: id=1 v=******42"},
		`exclude: [pin], columns: {v: "mask(value.card, 4)", id: "value.id.substring(1)"}`: nil,
		`columns: {v: "mask(value.card, 2)", id: "value.id.substring(1)"}`:                 nil,
	} {
		if got := newRig(t, "tables: [{name: t, "+entry+"}]", columns).restore(formats, l, nil); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}

func TestACorrectedValueIsNotHashedTwice(t *testing.T) {
	const config = `tables: [{name: t, columns: {v: "sha256(value.email).left(16)"}}]`
	r, formats := newRig(t, config, "t(id int8 key, v text)"), openFormats(t, config)
	l := r.redact(formats, value(`{"id":"one","email":"s3cret"}`))
	want := []string{"t: id=1 v=" + r.program.Digests("s3cret")[0]}
	for _, corrected := range []string{strings.Replace(string(l.Value), "one", "1", 1), `{"id":1,"email":"s3cret"}`} {
		if got := r.restore(formats, l, []byte(corrected)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", corrected, got, want)
		}
	}
}

func TestThePlaceOfARejectionQuotesNothing(t *testing.T) {
	const schema = `{"type":"map","keys":{"type":"string"},"values":{"type":"int64"}}`
	r := newRig(t, "format: {value: connect-json}\ntables: [{name: t}]", "t(id int8)")
	for text, want := range map[string]string{
		`{"schema":` + schema + `,"payload":{"s3cret":"x"}}`: "payload",
		`{"schema":null,"payload":{"id":"s3cret"}}`:          "table t: column id",
	} {
		_, err := r.rows(value(text))
		if reject, ok := errors.AsType[*record.Reject](err); !ok || reject.Place != want || !strings.Contains(reject.Detail, hidden) {
			t.Errorf("%s: got %#v, want the place %q", text, err, want)
		}
	}
}

func TestNothingIsKeptOfWhatAGoTransformReads(t *testing.T) {
	const config = `tables: [{name: t, exclude: [password]}]`
	r := newRigWith(t, func(context.Context, *transform.Message) error { return nil }, config, "t(id int8 key)")
	if l := r.redact(openFormats(t, config), value(`{"renamed_later":"s3cret"}`)); !l.NeedsKafka {
		t.Error("it does not need Kafka")
	}
}
