package relation

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"

	"github.com/lockstep/lockstep/record"
)

// parseDocument returns the value that one JSON document stands for.
func parseDocument(text string) (record.Value, bool) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	v, err := readValue(decoder)
	_, end := decoder.ReadToken()
	return v, err == nil && errors.Is(end, io.EOF)
}

var errTooDeep = errors.New("nested too deeply")

func readValue(decoder *jsontext.Decoder) (record.Value, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return record.Value{}, err
	}
	switch token.Kind() {
	case '"':
		return record.StringValue(token.String()), nil
	case '0':
		return record.NumberValue(token.String()), nil
	case 't', 'f':
		return record.BoolValue(token.Bool()), nil
	case '[':
		return readItems(decoder, record.Array)
	case '{':
		return readItems(decoder, record.Object)
	default:
		return record.NullValue(), nil
	}
}

func readItems(decoder *jsontext.Decoder, kind record.Kind) (record.Value, error) {
	v := record.Value{Kind: kind}
	if decoder.StackDepth() > record.MaxDepth {
		return v, errTooDeep
	}
	for next := decoder.PeekKind(); next != ']' && next != '}'; next = decoder.PeekKind() {
		item, err := readValue(decoder)
		if name := item.Text; err == nil && kind == record.Object {
			item, err = readValue(decoder)
			item.Name = name
		}
		if err != nil {
			return v, err
		}
		v.Items = append(v.Items, item)
	}
	_, err := decoder.ReadToken()
	return v, err
}
