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

	"github.com/lockstep/lockstep/internal/list"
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
	if document := d.toJSON(at); len(d.faults) == before {
		d.report(at, json.Unmarshal(document, into.Addr().Interface()))
	}
}

func (d *decoder) toJSON(at *place) json.RawMessage {
	switch {
	case !d.sound(at.value, at.path):
		return nil
	case at.value.Kind == yaml.SequenceNode:
		return marshal(list.Map(d.elements(at), d.toJSON))
	case at.value.Kind == yaml.MappingNode:
		members := map[string]json.RawMessage{}
		for _, entry := range d.entries(at) {
			members[entry.key.Value] = d.toJSON(entry)
		}
		return marshal(members)
	case null(at.value):
		d.errorf(at.key, at.path, "has no value; write one, or remove it")
	}
	d.expand(at)
	// Inside brackets a variable needs quotes, which therefore do not make it a string.
	if (plain(at.value) || at.text != at.value.Value) && json.Valid([]byte(at.text)) {
		return []byte(at.text)
	}
	return marshal(at.text)
}

func marshal[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // Texts and JSON always have a JSON form.
	return text
}
