package expr

import (
	"regexp"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// A clause of format's template is a literal text, then a verb unless that is 0.
type clause struct {
	literal string
	verb    byte
	places  int
}

var clausePattern = regexp.MustCompile(`([^%]*)(%%|%[sd]|%(?:\.(\d{1,3}))?f|%|$)`)

func parseTemplate(s *Scope, v *record.Value) ([]clause, error) {
	if err := s.charge(valueCost * len(v.Text)); err != nil {
		return nil, err
	}
	var clauses []clause
	for _, match := range clausePattern.FindAllStringSubmatch(v.Text, -1) {
		next := clause{literal: match[1], places: 6}
		switch verb := match[2]; verb {
		case "":
		case "%":
			return nil, rejectf("%s may have only %%s, %%d, %%f, %%.2f and %%%%", rejects.Excerpt(v.Text))
		case "%%":
			next.literal += "%"
		default:
			next.verb = verb[len(verb)-1]
			if places, err := strconv.Atoi(match[3]); err == nil {
				next.places = places
			}
		}
		clauses = append(clauses, next)
	}
	return clauses, nil
}

func format(s *Scope, args arguments, clauses []clause) (*record.Value, error) {
	// Not the scope's buffer, which rounding may use.
	text, rest := make([]byte, 0, 64), args[1].Items
	for _, next := range clauses {
		text = append(text, next.literal...)
		if next.verb == 0 {
			continue
		}
		if len(rest) == 0 {
			return nil, rejectf("the template needs more than the %d values given", len(args[1].Items))
		}
		v, err := next.convert(s, &rest[0])
		if err != nil || v.Kind == record.Null {
			return v, err
		}
		if text, err = appendString(text, v); err != nil {
			return nil, err
		}
		rest = rest[1:]
	}
	if len(rest) > 0 {
		return nil, rejectf("the template has no place for %d of the values", len(rest))
	}
	return s.textValue(record.String, valuetext.Borrow(text)), nil
}

func (c clause) convert(s *Scope, v *record.Value) (*record.Value, error) {
	switch {
	case c.verb == 's', v.Kind == record.Null:
		return v, s.charge(valueCost + len(v.Text))
	case !numbers.has(v.Kind):
		return nil, rejectf("%%%c %s", c.verb, mismatch(numbers, 1<<v.Kind))
	case c.verb == 'd':
		return castInt(s, arguments{v})
	default:
		return rounding(apd.RoundHalfUp).to(s, v, c.places)
	}
}
