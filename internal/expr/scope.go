package expr

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// A Scope binds the variables of expressions. Keep one for each goroutine, and
// set its fields anew for each record.
type Scope struct {
	// Record gives headers, topic, partition, offset and timestamp.
	Record                           *record.Record
	Value, Key, Item, Before, Source record.Value
	Index                            int
	// Op is empty where there is no envelope.
	Op string

	spent   int             // the cost of this evaluation so far
	results []record.Value  // what this evaluation has computed
	stack   arguments       // of the calls in progress
	locals  []*record.Value // the elements that the loops in progress are at
	buffer  []byte          // where a function builds its text
	kept    []byte          // the chunk that short results are cut from
	zones   map[string]*time.Location
}

// Cost is counted in bytes read or made, and other work at its rough equivalent.
const (
	costLimit = 64 << 20
	// valueCost is the size of a record.Value.
	valueCost = 72
	// stepCost is for each operation in the body of a loop.
	stepCost = 16
	// rejectCost is for wording an error that a loop then passes over.
	rejectCost = 1024
)

// Spent returns the cost of the last evaluation, in bytes or their equivalent.
func (s *Scope) Spent() int { return s.spent }

// charge adds to the evaluation's cost. Work that can outgrow its input is
// charged for before it is done.
func (s *Scope) charge(cost int) error {
	s.spent += cost
	if s.spent > costLimit {
		return rejectf("the evaluation passed its cost limit; use fewer nested loops or smaller values")
	}
	return nil
}

// weigh charges for all of v, which is about to be built into another value or
// written out. A part that is shared counts each time that it appears.
func (s *Scope) weigh(v *record.Value) error {
	if v.Kind == record.Unavailable {
		return unavailable("a part of the value")
	}
	if len(v.Items) == 0 {
		return s.charge(valueCost + len(v.Name) + len(v.Text))
	}
	for i := range v.Items {
		if err := s.weigh(&v.Items[i]); err != nil {
			return err
		}
	}
	return s.charge(valueCost + len(v.Name))
}

// variables returns the names that every expression knows.
func variables() map[string]node {
	return map[string]node{
		"value":   {kinds: anything, eval: func(s *Scope) (*record.Value, error) { return &s.Value, nil }},
		"key":     {kinds: anything, eval: func(s *Scope) (*record.Value, error) { return &s.Key, nil }},
		"item":    {kinds: anything, eval: func(s *Scope) (*record.Value, error) { return &s.Item, nil }},
		"before":  {kinds: anything, eval: func(s *Scope) (*record.Value, error) { return &s.Before, nil }},
		"source":  {kinds: anything, eval: func(s *Scope) (*record.Value, error) { return &s.Source, nil }},
		"headers": {kinds: objects, eval: (*Scope).headers},
		"index": {kinds: numbers, eval: func(s *Scope) (*record.Value, error) {
			return s.intValue(int64(s.Index)), nil
		}},
		"topic": {kinds: texts, eval: func(s *Scope) (*record.Value, error) {
			return s.textValue(record.String, s.Record.Topic), nil
		}},
		"partition": {kinds: numbers, eval: func(s *Scope) (*record.Value, error) {
			return s.intValue(int64(s.Record.Partition)), nil
		}},
		"offset": {kinds: numbers, eval: func(s *Scope) (*record.Value, error) {
			return s.intValue(s.Record.Offset), nil
		}},
		"timestamp": {kinds: timestamps, eval: func(s *Scope) (*record.Value, error) {
			if s.Record.Timestamp.IsZero() {
				return absent, nil
			}
			return s.timestampValue(s.Record.Timestamp), nil
		}},
		"op": {kinds: texts, eval: func(s *Scope) (*record.Value, error) {
			if s.Op == "" {
				return absent, nil
			}
			return s.textValue(record.String, s.Op), nil
		}},
	}
}

// selectHeader returns the header that f selects.
func (s *Scope) selectHeader(f Field) (*record.Value, error) {
	found, name := s.header(f.Name), ""
	if found != absent {
		return found, nil
	}
	for _, header := range s.Record.Headers {
		if !f.Matches(header.Key) {
			continue
		}
		if found != absent && header.Key != name {
			return nil, f.ambiguous(name, header.Key)
		}
		if found == absent {
			found, name = s.header(header.Key), header.Key
		}
	}
	return found, nil
}

// header returns the last header of a name, as a string if it is UTF-8.
func (s *Scope) header(name string) *record.Value {
	data, found := record.LastHeader(s.Record.Headers, name)
	s.spent += len(s.Record.Headers) + len(data)
	switch {
	case !found:
		return absent
	case data == nil:
		return null
	case utf8.Valid(data):
		return s.textValue(record.String, valuetext.Borrow(data))
	}
	return s.textValue(record.Bytes, valuetext.Borrow(data))
}

func (s *Scope) headers() (*record.Value, error) {
	members := make([]record.Value, 0, len(s.Record.Headers))
	for _, header := range s.Record.Headers {
		if err := s.charge(valueCost + len(members)); err != nil {
			return nil, err
		}
		if !utf8.ValidString(header.Key) {
			return nil, rejectf("the header name %s is not UTF-8; select headers by name", rejects.Excerpt(header.Key))
		}
		if !slices.ContainsFunc(members, func(m record.Value) bool { return m.Name == header.Key }) {
			members = append(members, s.header(header.Key).Named(header.Key))
		}
	}
	return s.hold(record.ObjectValue(members...)), nil
}

// The values that all evaluations share. They are never written to.
var (
	absent      = &record.Value{}
	null        = new(record.NullValue())
	truthValues = [...]*record.Value{no: new(record.BoolValue(false)), yes: new(record.BoolValue(true)), unknown: null}
)

func boolean(b bool) *record.Value { return truthValues[truthOf(b)] }

// fresh returns a value to fill in. It lasts until the evaluation ends, or the
// turn of the loop that it is made in.
func (s *Scope) fresh(kind record.Kind) *record.Value {
	s.results = append(s.results, record.Value{})
	v := &s.results[len(s.results)-1]
	v.Kind = kind
	return v
}

// hold returns a fresh copy of v. Filling in a fresh value is faster.
func (s *Scope) hold(v record.Value) *record.Value {
	held := s.fresh(v.Kind)
	*held = v
	return held
}

func (s *Scope) intValue(n int64) *record.Value {
	v := s.fresh(record.Int)
	v.Int = n
	return v
}

func (s *Scope) timeValue(kind record.Kind, n int64, nanos uint16) *record.Value {
	v := s.fresh(kind)
	v.Int, v.Nanos = n, nanos
	return v
}

func (s *Scope) timestampValue(t time.Time) *record.Value { return s.hold(record.TimestampValue(t)) }

func (s *Scope) textValue(kind record.Kind, text string) *record.Value {
	v := s.fresh(kind)
	v.Text = text
	return v
}

// chunkSize is that of Scope.kept. A text of over an eighth of it stands alone.
const chunkSize = 4096

// keep is copyText for a text that was built on s.buffer[:0], and may have grown it.
func (s *Scope) keep(kind record.Kind, text []byte) *record.Value {
	if cap(text) <= chunkSize {
		s.buffer = text
	}
	return s.copyText(kind, text)
}

// copyText returns a value whose text may be kept for good. Short texts share a
// chunk that is only ever appended to, which spares an allocation each.
func (s *Scope) copyText(kind record.Kind, text []byte) *record.Value {
	if len(text) > chunkSize/8 {
		return s.textValue(kind, string(text))
	}
	if len(text) > cap(s.kept)-len(s.kept) {
		s.kept = make([]byte, 0, chunkSize)
	}
	start := len(s.kept)
	s.kept = append(s.kept, text...)
	return s.textValue(kind, valuetext.Borrow(s.kept[start:]))
}
