package expr

import (
	"time"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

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
