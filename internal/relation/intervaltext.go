package relation

import (
	"regexp"
	"strings"
)

const quantityPattern = `([+-]?(?:\d+(?:\.\d*)?|\.\d+))`

var (
	isoInterval = regexp.MustCompile(
		strings.ReplaceAll(`^([+-]?)p(?:#y)?(?:#m)?(?:#w)?(?:#d)?(?:t(?:#h)?(?:#m)?(?:#s)?)?$`, "#", quantityPattern))
	isoUnits  = []string{"year", "month", "week", "day", "hour", "minute", "second"}
	unitTerm  = regexp.MustCompile(`^` + quantityPattern + ` *([a-z]+)[ ,]*`)
	yearsTerm = regexp.MustCompile(`^([+-]?)(\d+)-(1[01]|0?\d)(?: +|$)`)
	clockTerm = regexp.MustCompile(`^(?:([+-]?\d+) +)?([+-]?)(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?(?: +|$)`)
)

// parseInterval reads ISO 8601, or terms such as 2 days, 1-6 and 04:05:06. A
// sign belongs to its own term alone, as in the default IntervalStyle.
func parseInterval(text string, minutesFirst bool) (*intervalSum, bool) {
	sum := &intervalSum{seen: map[intervalUnit]bool{}}
	text = strings.ToLower(strings.TrimSpace(text))
	var ok, negated bool
	if parts := isoInterval.FindStringSubmatch(text); parts != nil {
		ok, negated = true, parts[1] == "-"
		for i, quantity := range parts[2:] {
			ok = ok && (quantity == "" || sum.add(quantity, isoUnits[i]))
		}
	} else {
		text, negated = strings.CutSuffix(strings.TrimPrefix(text, "@ "), " ago")
		ok = sum.addTerms(text, minutesFirst)
	}
	sum.finish(negated)
	return sum, ok && len(sum.seen) > 0
}

func (s *intervalSum) addTerms(text string, minutesFirst bool) bool {
	ok := true
	for ok && text != "" {
		var term []string
		if term = unitTerm.FindStringSubmatch(text); term != nil {
			ok = s.add(term[1], term[2])
		} else if term = yearsTerm.FindStringSubmatch(text); term != nil {
			ok = s.add(term[1]+term[2], "year") && s.add(term[1]+term[3], "month")
		} else if term = clockTerm.FindStringSubmatch(text); term != nil {
			ok = s.addClock(term[1], term[2], term[3:], minutesFirst)
		} else {
			return false
		}
		text = text[len(term[0]):]
	}
	return ok
}

// addClock adds a term such as 3 -04:05:06, whose days and seconds may be empty.
func (s *intervalSum) addClock(days, sign string, clock []string, minutesFirst bool) bool {
	// The SQL standard has -3 4:05 for what the default style writes as -3 -4:05.
	if strings.HasPrefix(days, "-") && sign == "" {
		return false
	}
	if clock[2] == "" && minutesFirst {
		clock = []string{"0", clock[0], clock[1]}
	}
	return (days == "" || s.add(days, "day")) &&
		s.add(sign+clock[0], "hour") && s.add(sign+clock[1], "minute") && s.add(sign+"0"+clock[2], "second")
}
