package govalue_test

import (
	"encoding/json"
	"errors"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	decodejson "github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/govalue"
	"github.com/lockstep/lockstep/record"
)

type Base struct{ Region string }

type sample struct {
	*Base
	ID       int64 `json:"id"`
	Small    int8
	Count    uint64
	Ratio    float32
	Paid     bool
	Note     *string
	Exact    json.Number
	Big      *big.Int
	At       time.Time
	Took     time.Duration
	Address  netip.Addr
	Blob     []byte
	Raw      json.RawMessage
	Pair     [2]int
	Parts    []sample
	ByNumber map[int]string
	Anything any
	UserName string
	Hidden   string `json:"-"`
}

func decode(v record.Value) (s sample, err error) {
	err = govalue.DecoderFor(reflect.TypeFor[sample]()).Decode(reflect.ValueOf(&s).Elem(), &v)
	return s, err
}

func parse(t *testing.T, text string) record.Value {
	t.Helper()
	v, err := decodejson.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestDecodeAgreesWithEncodingJSON(t *testing.T) {
	for _, text := range []string{
		`{}`, `{"id":-9223372036854775808,"small":127,"count":18446744073709551615,"ratio":0.1,"paid":true,"other":1}`,
		`{"note":"","exact":1.50,"big":123456789012345678901234567890,"region":"eu","hidden":"x"}`,
		`{"id":null,"note":null,"at":null,"parts":null,"raw":null,"big":null,"anything":null,"address":null}`,
		`{"at":"2026-03-01T10:00:00.123456789Z","took":5,"address":"::1","blob":"AP8=","raw":{"a": [1]},"pair":[1,2]}`,
		`{"parts":[{"id":1,"parts":[]}],"byNumber":{"7":"x"},"anything":{"n":9007199254740993}}`,
		`{"small":128}`, `{"id":1.5}`, `{"id":9223372036854775808}`, `{"count":-1}`, `{"ratio":1e39}`, `{"paid":1}`, `{"id":true}`, `{"id":""}`,
		`{"id":{}}`, `{"id":[7]}`, `{"note":{}}`, `{"at":1700000000}`, `{"at":"infinity"}`, `{"at":"10:00"}`, `{"address":"x"}`,
		`{"parts":{}}`, `{"parts":[1]}`, `{"byNumber":{"x":"x"}}`, `{"blob":"!"}`, `[]`, `"text"`,
	} {
		var want sample
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		refusal := decoder.Decode(&want)
		got, err := decode(parse(t, text))
		if _, rejected := errors.AsType[*record.Reject](err); rejected != (refusal != nil) || !rejected && !reflect.DeepEqual(got, want) {
			t.Errorf("%s\n got %+v, %v\nwant %+v, %v", text, got, err, want, refusal)
		}
	}
}

func TestDecodeTakesWhatColumnsTake(t *testing.T) {
	day := time.Date(1970, 1, 3, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		value record.Value
		want  sample
	}{
		{parse(t, `{"id":"7","small":2.0,"count":"8","ratio":"0.5","user_name":1.50}`), sample{ID: 7, Small: 2, Count: 8, Ratio: 0.5, UserName: "1.50"}},
		{parse(t, `{"user_name":"a","UserName":"b","username":"c"}`), sample{UserName: "b"}},
		{parse(t, `{"at":"1970-01-03"}`), sample{At: day}},
		{parse(t, `{"at":"1970-01-03 01:00+01"}`), sample{At: day.In(time.FixedZone("", 3600))}},
		{record.ObjectValue(record.Value{Name: "at", Kind: record.Date, Int: 2}), sample{At: day}},
		{record.ObjectValue(record.TimestampValue(day.Add(1)).Named("at")), sample{At: day.Add(1)}},
		{record.ObjectValue(record.Value{Name: "took", Kind: record.Duration, Int: 2, Nanos: 1}), sample{Took: 2001}},
		{record.ObjectValue(record.BytesValue([]byte{255}).Named("blob"), record.IntValue(3).Named("ratio")), sample{Blob: []byte{255}, Ratio: 3}},
		{record.ObjectValue(record.Value{Name: "parts", Kind: record.JSON, Text: `[{"user_name":"a"}]`}), sample{Parts: []sample{{UserName: "a"}}}},
	} {
		if got, err := decode(c.value); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, c.want)
		}
	}
}

func TestDecodeGuessesNothing(t *testing.T) {
	for code, value := range map[string]record.Value{
		"ambiguous_field":   parse(t, `{"user_name":"a","userName":"b"}`),
		"unavailable_value": record.ObjectValue(record.Value{Name: "note", Kind: record.Unavailable}),
		"invalid_value":     record.ObjectValue(record.TimestampValue(time.Unix(1, 0)).Named("id")),
	} {
		_, err := decode(value)
		if reject, ok := errors.AsType[*record.Reject](err); !ok || reject.Code != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}

func TestADecodedStringKeepsNoRecordInMemory(t *testing.T) {
	value := parse(t, `{"userName":"ada"}`)
	got, err := decode(value)
	if err != nil || got.UserName != "ada" || unsafe.StringData(got.UserName) == unsafe.StringData(value.Items[0].Text) {
		t.Errorf("got %q, %v, or else it is borrowed", got.UserName, err)
	}
}
