package yamlconfig

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Data is a setting that takes any value, as it is written: no variable in it is replaced.
type Data struct {
	// Given is unset if the file lacks the setting.
	Given bool
	// Bytes are nil for null, the text of a single value, the bytes of a !!binary, and otherwise JSON.
	Bytes []byte
	// JSON is set for a list or a mapping.
	JSON bool
}

func (d *decoder) data(at *place) Data {
	node, data := at.value, Data{Given: true}
	switch {
	case node.Kind != yaml.ScalarNode:
		data.Bytes, data.JSON = d.appendData(nil, at), true
	case node.Tag == "!!binary":
		var err error
		if data.Bytes, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), "")); err != nil {
			d.errorf(node, at.path, "must be base64 after !!binary")
		}
	case d.sound(node, at.path) && !null(node):
		data.Bytes = []byte(node.Value)
	}
	return data
}

// appendData keeps the order of keys, and a number's digits.
func (d *decoder) appendData(out []byte, at *place) []byte {
	node := at.value
	switch {
	case !d.sound(node, at.path):
		return out
	case node.Kind == yaml.MappingNode:
		out = append(out, '{')
		for i, entry := range d.entries(at) {
			out = append(appendQuoted(appendComma(out, i), entry.key.Value), ':')
			out = d.appendData(out, entry)
		}
		return append(out, '}')
	case node.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for i, element := range d.elements(at) {
			out = d.appendData(appendComma(out, i), element)
		}
		return append(out, ']')
	case null(node):
		return append(out, "null"...)
	case node.Tag == "!!bool":
		return append(out, strings.ToLower(node.Value)...)
	case node.Style == 0 && jsontext.Value(node.Value).IsValid():
		return append(out, node.Value...)
	}
	return appendQuoted(out, node.Value)
}

func appendComma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ',')
	}
	return out
}

func appendQuoted(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // YAML is UTF-8.
	return out
}
