package relation

import (
	"encoding/binary"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/record"
)

// An interval keeps its three parts apart, as Postgres does: a month has no
// fixed number of days, nor a day of hours.
type interval struct{ months, days, micros int64 }

const takesInterval = "a duration such as P1DT2H, 1 day 02:00:00 or 90 minutes"

// The bits of an interval's modifier that say which fields it keeps.
const (
	monthField  = 1 << 17
	dayField    = 1 << 19
	hourField   = 1 << 26
	minuteField = 1 << 27
	secondField = 1 << 28
)

func (c *Codec) appendInterval(dst []byte, v *record.Value) ([]byte, error) {
	span, err := c.interval(v)
	if err != nil {
		return nil, err
	}
	// Rounding needs room, and newer servers take the extremes for infinities.
	const mostMicros = math.MaxInt64 - record.MicrosPerSecond
	if int64(int32(span.months)) != span.months || int64(int32(span.days)) != span.days || span.micros > mostMicros ||
		span.micros < -mostMicros {
		return nil, c.outOfRange(v)
	}
	if !span.keptBy(c.typ.Modifier) {
		return nil, c.inexact(v, "a part finer than the column's last field",
			"round it in an expression, or make the column a plain interval")
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(roundToPrecision(span.micros, int(uint16(c.typ.Modifier)))))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(span.days)), uint32(span.months)), nil
}

// keptBy reports whether a column such as interval day to hour keeps all of i.
func (i interval) keptBy(modifier int32) bool {
	switch {
	case modifier&secondField != 0:
		return true
	case modifier&minuteField != 0:
		return i.micros%record.MicrosPerMinute == 0
	case modifier&hourField != 0:
		return i.micros%record.MicrosPerHour == 0
	case modifier&dayField != 0:
		return i.micros == 0
	}
	return i.micros == 0 && i.days == 0 && (modifier&monthField != 0 || i.months%12 == 0)
}

func (c *Codec) interval(v *record.Value) (interval, error) {
	if v.Kind == record.String && len(v.Text) <= longestInterval {
		// In a column of minutes and seconds, Postgres takes 1:30 for those.
		minutesFirst := c.typ.Modifier&^math.MaxUint16 == minuteField|secondField
		if sum, ok := parseInterval(v.Text, minutesFirst); ok {
			if !sum.months.IsInt() {
				return interval{}, c.inexact(v, "a fraction of a month", "write it in months and days")
			}
			span, ok := sum.interval()
			if !ok {
				return interval{}, c.outOfRange(v)
			}
			return span, nil
		}
	}
	micros, nanos, err := c.elapsed(v, takesInterval)
	return interval{micros: roundElapsed(micros, nanos)}, err
}

// roundElapsed rounds to the nearest microsecond, alike on both sides of zero.
func roundElapsed(micros int64, nanos uint16) int64 {
	switch {
	case nanos == 0 || micros == math.MaxInt64:
		return micros
	case micros < 0:
		return -roundNanos(-(micros + 1), 1000-nanos)
	}
	return roundNanos(micros, nanos)
}

// longestInterval bounds the work of reading one. Postgres takes no more.
const longestInterval = 256

// An intervalUnit is a number of months, of days or of microseconds.
type intervalUnit interval

var intervalUnits = func() map[string]intervalUnit {
	units := map[string]intervalUnit{}
	for names, unit := range map[string]intervalUnit{
		"millennium millennia millenniums mil mils": {months: 12_000},
		"century centuries":                         {months: 1200},
		"decade decades dec decs":                   {months: 120},
		"year years yr yrs y":                       {months: 12},
		"month months mon mons":                     {months: 1},
		"week weeks w":                              {days: 7},
		"day days d":                                {days: 1},
		"hour hours hr hrs h":                       {micros: record.MicrosPerHour},
		"minute minutes min mins m":                 {micros: record.MicrosPerMinute},
		"second seconds sec secs s":                 {micros: record.MicrosPerSecond},
		"millisecond milliseconds msec msecs ms":    {micros: 1000},
		"microsecond microseconds usec usecs us":    {micros: 1},
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// An intervalSum adds up the terms of an interval's text, exactly.
type intervalSum struct {
	months, days, micros big.Rat
	// small gathers the usual terms, whole numbers of 32 bits, far more cheaply.
	// With each unit at most once, it cannot overflow.
	small interval
	seen  map[intervalUnit]bool
}

// add adds a quantity of a unit that has not come before. A fraction of a month
// goes on to days, at 30 to the month, and one of a day to hours.
func (s *intervalSum) add(quantity, unitName string) bool {
	unit, known := intervalUnits[unitName]
	if !known || s.seen[unit] {
		return false
	}
	s.seen[unit] = true
	if n, err := strconv.ParseInt(quantity, 10, 32); err == nil {
		s.small = interval{s.small.months + n*unit.months, s.small.days + n*unit.days, s.small.micros + n*unit.micros}
		return true
	}
	n, ok := new(big.Rat).SetString(quantity)
	if !ok {
		return false
	}
	months, days, micros := times(n, unit.months), times(n, unit.days), times(n, unit.micros)
	if unit.months == 1 {
		days = times(cutFraction(months), 30)
	}
	micros.Add(micros, times(cutFraction(days), record.MicrosPerDay))
	s.months.Add(&s.months, months)
	s.days.Add(&s.days, days)
	s.micros.Add(&s.micros, micros)
	return true
}

// finish takes in the small terms, and gives the whole sum its sign.
func (s *intervalSum) finish(negated bool) {
	finish := func(part *big.Rat, small int64) {
		if part.Sign() == 0 {
			part.SetInt64(small)
		} else {
			part.Add(part, big.NewRat(small, 1))
		}
		if negated {
			part.Neg(part)
		}
	}
	finish(&s.months, s.small.months)
	finish(&s.days, s.small.days)
	finish(&s.micros, s.small.micros)
}

func times(r *big.Rat, n int64) *big.Rat { return new(big.Rat).Mul(r, big.NewRat(n, 1)) }

// cutFraction leaves r whole, and returns the rest.
func cutFraction(r *big.Rat) *big.Rat {
	whole := new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
	fraction := new(big.Rat).Sub(r, whole)
	r.Set(whole)
	return fraction
}

// interval rounds the sum, whose months are whole, to microseconds.
func (s *intervalSum) interval() (interval, bool) {
	places, _ := s.micros.FloatPrec()
	d, _ := parseDecimal(s.micros.FloatString(places))
	micros, nanos, ok := d.micros(0)
	span := interval{months: s.months.Num().Int64(), days: s.days.Num().Int64(), micros: roundElapsed(micros, nanos)}
	return span, ok && s.months.Num().IsInt64() && s.days.Num().IsInt64()
}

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
