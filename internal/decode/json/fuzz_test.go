package json

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/record"
)

// FuzzParser reads the documents between the bars with one Parser, twice over,
// so that each meets the names of the others and its own.
func FuzzParser(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"user_id":734021,"amount":-512.07e+2,"paid":true,"created_at":"2026-01-01T00:00:00.001Z"}|{"id":0,"amount":null,"id":false}`,
		`{"a":1,"b":2}|{"a":1,"b":2,"a":3}|{"a":1,"a":|{"a":1,"a":2}|{"a":1,"\u0061":2}|{,"b":2}|{"a":1"a":2}|{"a":1,}`,
		`{ "a" : [ {"b": 1}, {"b":  {"b": []}} ] , "c" : { } } |{"a":[1,]}|[,1]|[1 2]|[01]|[-]|[1.]|[1e]|[nul]|[truex]`,
		`{"a name of more than sixteen bytes":1,"a name of more than sixteen byte":2}|{"a name of more than sixteen bytez":1}`,
		`"très \"fort\"\n\u00e9\ud83d\ude00\ufffd\/\\"|"\ud83d"|"\ude00\ud83d"|"\ud83d\u0041"|"\u+123"|"\u1_23"|"\x"|"\é"|"\`,
		"\ufeff{}|\"caf\xe9 au lait\"|\"tab\there, and more\"|\"\xed\xa0\x80\"|{}\x00|\"\x7f !#\"|",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var p Parser
		for _, document := range slices.Repeat(strings.Split(input, "|"), 2) {
			compare(t, &p, document)
		}
	})
}

func TestParserOutgrowsWhatItRemembers(t *testing.T) {
	var p Parser
	for n := range 3 * maxChoices {
		var members strings.Builder
		for i := range 500 {
			fmt.Fprintf(&members, `"f%d_%d":0,`, n, i)
		}
		compare(t, &p, fmt.Sprintf(`{%s"last":0}`, members.String()))
		compare(t, &p, fmt.Sprintf(`{%s"f%d_7":0}`, members.String(), n))
	}
	if p.layouts.members != maxMembers {
		t.Errorf("it remembers %d members", p.layouts.members)
	}
	p.layouts.misses += maxMisses
	for range 3 {
		compare(t, &p, `{"a":1,"b":2}`)
	}
	if p.layouts.members != 2 || p.layouts.misses != 4 {
		t.Errorf("after too many misses it has %d members and %d misses", p.layouts.members, p.layouts.misses)
	}
}

// compare checks that p accepts what jsontext does, and reads the same value.
func compare(t *testing.T, p *Parser, document string) {
	t.Helper()
	var got record.Value
	err := p.Parse(&got, []byte(document))
	text := strings.TrimPrefix(document, "\ufeff")
	valid := jsontext.Value(text).IsValid()
	switch {
	case err != nil && valid && strings.Contains(err.Error(), "too_deep"):
	case (err == nil) != valid:
		t.Fatalf("%q: valid=%t, but the error is %v", document, valid, err)
	case valid:
		if want := byTokens(t, jsontext.NewDecoder(strings.NewReader(text)), text); !equal(got, want) {
			t.Fatalf("%q:\n got %+v\nwant %+v", document, got, want)
		}
	}
}

func equal(a, b record.Value) bool {
	return a.Kind == b.Kind && a.Name == b.Name && a.Text == b.Text && a.Int == b.Int && slices.EqualFunc(a.Items, b.Items, equal)
}

// byTokens reads a value with nothing but jsontext. The end of a container is Absent.
func byTokens(t *testing.T, tokens *jsontext.Decoder, text string) (v record.Value) {
	token, err := tokens.ReadToken()
	if err != nil {
		t.Fatal(err)
	}
	switch token.Kind() {
	case '"':
		return record.StringValue(token.String())
	case '0':
		return record.NumberValue(token.String())
	case 't', 'f':
		return record.BoolValue(token.Bool())
	case 'n':
		return record.NullValue()
	case '[':
		v.Kind = record.Array
	case '{':
		v.Kind = record.Object
	default:
		return v
	}
	start := tokens.InputOffset() - 1
	for item := byTokens(t, tokens, text); item.Kind != record.Absent; item = byTokens(t, tokens, text) {
		if v.Kind == record.Object {
			item = byTokens(t, tokens, text).Named(item.Text)
		}
		v.Items = append(v.Items, item)
	}
	v.Text = text[start:tokens.InputOffset()]
	return v
}
