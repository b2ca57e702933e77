package yamlconfig

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/internal/setting"
)

func (d *decoder) single(at *place, text string, into reflect.Value) {
	err := parseSingle(text, into)
	if err != nil && len(at.secrets) > 0 {
		err = fmt.Errorf("%w (the value comes from %s)", err, at.secrets[0].reference)
	}
	d.report(at, err)
}

// report notes the faults that a type found in its own value.
func (d *decoder) report(at *place, err error) {
	if err != nil {
		d.faults = append(d.faults, d.file.Locate(setting.Under(err, at.path...)))
	}
}

// parseSingle reads numbers in base ten only: 010 is ten.
func parseSingle(text string, into reflect.Value) error {
	var err error
	want := shape{single: shapeOf(into.Type()).single}
	// A variable that was filled from a file often ends in a newline.
	word := strings.TrimSpace(text)
	digits := strings.ReplaceAll(word, "_", "")
	switch want.single {
	case asString:
		into.SetString(text)
	case asText:
		return into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	case asBool:
		switch strings.ToLower(word) {
		case "true", "yes", "on":
			into.SetBool(true)
		case "false", "no", "off":
			into.SetBool(false)
		default:
			err = strconv.ErrSyntax
		}
	case asInt:
		var n int64
		n, err = strconv.ParseInt(digits, 10, into.Type().Bits())
		into.SetInt(n)
	case asUint:
		var n uint64
		n, err = strconv.ParseUint(digits, 10, into.Type().Bits())
		into.SetUint(n)
	case asFloat:
		var n float64
		if n, err = strconv.ParseFloat(digits, into.Type().Bits()); err == nil && (math.IsNaN(n) || math.IsInf(n, 0)) {
			err = strconv.ErrSyntax
		}
		into.SetFloat(n)
	case asDuration:
		var duration time.Duration
		duration, err = time.ParseDuration(word)
		into.SetInt(int64(duration))
	case noSingle:
		return fmt.Errorf("has the type %s, which a file cannot set", into.Type())
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errors.New("is out of range; write a smaller number")
	case err != nil:
		return fmt.Errorf("must be %s", want)
	}
	return nil
}

func (d *decoder) viaJSON(at *place, into reflect.Value) {
	before := len(d.faults)
	if document := d.appendJSON(nil, at); len(d.faults) == before {
		d.report(at, into.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(document))
	}
}

func (d *decoder) appendJSON(out []byte, at *place) []byte {
	if !d.sound(at.value, at.path) {
		return out
	}
	switch at.value.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for i, entry := range d.entries(at) {
			out = append(appendString(appendComma(out, i), entry.key.Value), ':')
			out = d.appendJSON(out, entry)
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, element := range d.elements(at) {
			out = d.appendJSON(appendComma(out, i), element)
		}
		return append(out, ']')
	}
	if null(at.value) {
		d.errorf(at.key, at.path, "has no value; write one, or remove it")
	}
	d.expand(at)
	// Inside brackets a variable needs quotes, which therefore do not make it a string.
	if (plain(at.value) || at.text != at.value.Value) && json.Valid([]byte(at.text)) {
		return append(out, at.text...)
	}
	return appendString(out, at.text)
}

func appendComma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ',')
	}
	return out
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string always has a JSON form.
	return append(out, quoted...)
}
