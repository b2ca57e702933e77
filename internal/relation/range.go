package relation

import (
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
)

// A span is a range whose bounds are yet to be converted. A null one is unbounded.
type span struct {
	lower, upper record.Value
	// bounds is the two brackets, or emptyRange.
	bounds string
}

const emptyRange = "empty"

func (c *Codec) appendRange(dst []byte, v *record.Value) ([]byte, error) {
	r, ok := spanOf(v)
	if !ok {
		return nil, c.mismatch(v, `a literal such as [1,5), or an object of lower, upper and bounds such as "[)"`)
	}
	return c.appendSpan(dst, &r)
}

func spanOf(v *record.Value) (r span, ok bool) {
	if v.Kind == record.String {
		s := literalScanner{v.Text}
		r, ok = s.span()
		return r, ok && s.rest == ""
	}
	r.bounds = "[)"
	for _, member := range v.Items {
		switch {
		case member.Name == "lower":
			r.lower = member
		case member.Name == "upper":
			r.upper = member
		case member.Name == "bounds" && slices.Contains([]string{"[)", "[]", "(]", "()", emptyRange}, member.Text):
			r.bounds = member.Text
		case member.Kind != record.Absent && (member.Name != "bounds" || member.Kind != record.Null):
			return r, false
		}
	}
	return r, v.Kind == record.Object && (r.bounds != emptyRange || isNull(&r.lower) && isNull(&r.upper))
}

func (c *Codec) appendSpan(dst []byte, r *span) ([]byte, error) {
	if r.bounds == emptyRange {
		return append(dst, emptyRange...), nil
	}
	dst, err := c.parts[0].appendField(append(dst, r.bounds[0]), &r.lower)
	if err != nil {
		return nil, rejects.Within("lower", err)
	}
	if dst, err = c.parts[0].appendField(append(dst, ','), &r.upper); err != nil {
		return nil, rejects.Within("upper", err)
	}
	return append(dst, r.bounds[1]), nil
}

// span reads a range's literal, and the space around it.
func (s *literalScanner) span() (r span, ok bool) {
	defer s.skipSpace()
	s.skipSpace()
	if s.takeWord(emptyRange) {
		return span{bounds: emptyRange}, true
	}
	if r.bounds = s.takeEither("[", "("); r.bounds == "" {
		return r, false
	}
	if r.lower, ok = s.field(",)]"); !ok || !s.take(",") {
		return r, false
	}
	r.upper, ok = s.field(",)]")
	r.bounds += s.takeEither("]", ")")
	return r, ok && len(r.bounds) == 2
}

// takeEither returns the token that it took, if any.
func (s *literalScanner) takeEither(tokens ...string) string {
	if i := slices.IndexFunc(tokens, s.take); i >= 0 {
		return tokens[i]
	}
	return ""
}

func (c *Codec) appendMultirange(dst []byte, v *record.Value) ([]byte, error) {
	spans, ok := spansOf(v)
	if !ok {
		return nil, c.mismatch(v, "a literal such as {[1,3),[5,8)}, or an array of ranges")
	}
	dst = append(dst, '{')
	for i := range spans {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = c.parts[0].appendSpan(dst, &spans[i]); err != nil {
			return nil, rejects.Within("range "+strconv.Itoa(i), err)
		}
	}
	return append(dst, '}'), nil
}

func spansOf(v *record.Value) (spans []span, ok bool) {
	if v.Kind == record.String {
		s := literalScanner{v.Text}
		ok = s.list(",", func() bool {
			r, ok := s.span()
			spans = append(spans, r)
			return ok
		})
		return spans, ok && s.rest == ""
	}
	for i := range v.Items {
		r, ok := spanOf(&v.Items[i])
		if !ok {
			return nil, false
		}
		spans = append(spans, r)
	}
	return spans, v.Kind == record.Array
}
