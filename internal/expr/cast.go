package expr

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func castFunctions() map[string]function {
	decimal := function{takes: takes(numbers | texts | booleans), gives: numbers, run: castDecimal}
	return map[string]function{
		"int":     {takes: takes(decimal.takes[0] | instants), gives: numbers, run: castInt},
		"decimal": decimal,
		"double":  decimal,
		"bool":    {takes: takes(booleans | texts | numbers), gives: booleans, run: castBool},
		"string": {takes: takes(ordered | documents), gives: texts, run: func(s *Scope, args arguments) (*record.Value, error) {
			if args[0].Kind == record.String {
				return args[0], nil
			}
			text, err := appendString(s.buffer[:0], args[0])
			return s.keep(record.String, text), err
		}},
		"bytes": {takes: takes(texts | binaries), gives: binaries, run: func(s *Scope, args arguments) (*record.Value, error) {
			return s.textValue(record.Bytes, args[0].Text), nil
		}},
		"branch": {takes: takes(anything, texts), optional: 1, gives: texts, run: branch},
		"kind": {takes: takes(anything), seesNull: true, gives: texts, run: func(s *Scope, args arguments) (*record.Value, error) {
			return s.textValue(record.String, kindWords[args[0].Kind]), nil
		}},
	}
}

var kindWords = [...]string{
	record.Null: "null", record.Bool: "bool", record.Int: "number", record.Number: "number", record.String: "string",
	record.Bytes: "bytes", record.JSON: "json", record.Date: "date", record.Time: "time", record.Timestamp: "timestamp",
	record.Duration: "duration", record.Object: "object", record.Array: "array",
}

var numberPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func castDecimal(s *Scope, args arguments) (*record.Value, error) {
	switch v := args[0]; v.Kind {
	case record.Bool:
		return s.intValue(v.Int), nil
	case record.String:
		text := strings.TrimSpace(v.Text)
		if n, ok := parseSmall(text); ok {
			return s.smallValue(n), nil
		}
		if _, isTime := valuetext.ParseTimestamp(text); isTime && strings.ContainsAny(text, "0123456789") {
			return nil, rejectf("%s is a time, not a number; count it in a unit with to_epoch()", rejects.Excerpt(v.Text))
		}
		if !numberPattern.MatchString(text) {
			return nil, rejectf("%s is not a number such as -1234.5", rejects.Excerpt(v.Text))
		}
		return s.parseNumber(text)
	default:
		return v, nil
	}
}

func castInt(s *Scope, args arguments) (*record.Value, error) {
	if instants.has(args[0].Kind) {
		t, err := s.toTime(args[0], time.UTC)
		return s.intValue(t.Unix()), err
	}
	v, err := castDecimal(s, args)
	if err != nil {
		return v, err
	}
	if n, ok := smallInteger(v); ok {
		return s.intValue(n), nil
	}
	return nil, rejectf("%s is not a whole number of 64 bits; round() or trunc() removes a fraction", digitsOf(v))
}

func castBool(_ *Scope, args arguments) (*record.Value, error) {
	v := args[0]
	if n, ok := smallInteger(v); ok && (n == 0 || n == 1) {
		return boolean(n == 1), nil
	}
	switch v.Kind {
	case record.Bool:
		return v, nil
	case record.String:
		if b, ok := valuetext.ParseBool(v.Text); ok {
			return boolean(b), nil
		}
		return nil, rejectf("%s is neither true nor false; compare it instead", rejects.Excerpt(v.Text))
	default:
		return nil, rejectf("%s is neither 1 nor 0; compare it instead", digitsOf(v))
	}
}

// appendString appends the text of a single value.
func appendString(dst []byte, v *record.Value) ([]byte, error) {
	switch {
	case !(ordered | documents).has(v.Kind):
		return dst, wrongElement(ordered, v)
	case v.Kind == record.Bytes && !utf8.ValidString(v.Text):
		return dst, rejectf("the bytes are not UTF-8; write them with to_hex() or to_base64()")
	case v.Kind == record.Duration:
		// CEL writes 5400s for ISO 8601's PT5400S.
		iso := valuetext.AppendText(nil, *v)
		return append(append(dst, iso[len("PT"):len(iso)-1]...), 's'), nil
	}
	return valuetext.AppendText(dst, *v), nil
}

// branch gives the name of a value's type, or of the member that is set in one of its oneofs.
func branch(s *Scope, args arguments) (*record.Value, error) {
	if len(args) > 1 {
		return s.chosenMember(args[0], args[1].Text)
	}
	name := args[0].Label.Branch().Name
	if name == "" {
		return nil, rejectf("only what Avro decodes, and a Protobuf message, has a named type; for other values use kind()")
	}
	return s.textValue(record.String, name), nil
}

func (s *Scope) chosenMember(message *record.Value, oneof string) (*record.Value, error) {
	s.spent += stepCost * len(message.Items)
	declared := false
	for i := range message.Items {
		member := &message.Items[i]
		b := member.Label.Branch()
		if b.Oneof != oneof || oneof == "" {
			continue
		}
		if b.Name != "" {
			return s.textValue(record.String, member.Name), nil
		}
		declared = true
	}
	if !declared {
		return nil, rejectf("the value has no oneof %s; name one of its Protobuf message", rejects.Excerpt(oneof))
	}
	return null, nil
}
