package expr

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

const secondsPerDay = record.MicrosPerDay / record.MicrosPerSecond

var units = map[string]time.Duration{
	"days": 24 * time.Hour, "hours": time.Hour, "minutes": time.Minute, "seconds": time.Second,
	"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond,
}

func parseUnit(_ *Scope, v *record.Value) (time.Duration, error) {
	if unit, ok := units[v.Text]; ok {
		return unit, nil
	}
	return 0, rejectf("the unit %s is not one of days, hours, minutes, seconds, millis, micros, nanos", rejects.Excerpt(v.Text))
}

// inMicros returns so many nanoseconds as a number of microseconds.
func (s *Scope) inMicros(nanos time.Duration) *record.Value {
	if nanos%time.Microsecond == 0 {
		return s.intValue(nanos.Microseconds())
	}
	return s.smallValue(small{int64(nanos), 3})
}

// fromUnits makes a Timestamp or a Duration of a number.
func fromUnits(kind record.Kind) func(*Scope, arguments, time.Duration) (*record.Value, error) {
	return func(s *Scope, args arguments, unit time.Duration) (*record.Value, error) {
		micros, err := multiplication().of(s, args[0], s.inMicros(unit))
		if err != nil {
			return nil, err
		}
		whole, nanos, err := s.splitMicros(micros)
		if err != nil {
			return nil, err
		}
		n, exact := smallInteger(nanos)
		switch {
		case whole.Kind != record.Int, valuetext.IsInfinite(whole.Int):
			return nil, rejectf("%s is out of range; check the unit", digitsOf(args[0]))
		case !exact:
			return nil, rejectf("%s has a part below a nanosecond; round() it", digitsOf(args[0]))
		}
		return s.timeValue(kind, whole.Int, uint16(n)), nil
	}
}

func (s *Scope) splitMicros(micros *record.Value) (whole, nanos *record.Value, err error) {
	if micros.Kind == record.Int {
		return micros, s.intValue(0), nil
	}
	if whole, err = rounding(apd.RoundFloor).to(s, micros, 0); err == nil {
		if nanos, err = subtraction().of(s, micros, whole); err == nil {
			nanos, err = multiplication().of(s, nanos, s.intValue(1000))
		}
	}
	return whole, nanos, err
}

func toUnits(s *Scope, args arguments, unit time.Duration) (*record.Value, error) {
	v, err := s.finite(args[0])
	if err != nil {
		return nil, err
	}
	micros, err := addition().of(s, s.intValue(v.Int), s.inMicros(time.Duration(v.Nanos)))
	if err != nil {
		return nil, err
	}
	return s.divide(micros, s.inMicros(unit))
}

func prepareDuration(args []node) (body, error) {
	const usage = `write duration("1h30m") or duration(90, "minutes")`
	want, run := texts|durations, body(func(s *Scope, args arguments) (*record.Value, error) {
		return s.toDuration(args[0])
	})
	if len(args) > 1 {
		var err error
		if run, err = reading(1, parseUnit, fromUnits(record.Duration))(args); err != nil {
			return nil, err
		}
		want = numbers
	}
	return func(s *Scope, args arguments) (*record.Value, error) {
		if !want.has(args[0].Kind) {
			return nil, rejectf("needs %s here, not %s; %s", want, args[0].Kind, usage)
		}
		return run(s, args)
	}, nil
}

var leadingDays = regexp.MustCompile(`^(-?)(\d{1,5})d(\d.*)?$`)

// isoDuration matches ISO 8601's durations without months, as a text column or Debezium has them.
var isoDuration = regexp.MustCompile(`^P(?:0Y)?(?:0M)?(\d+D)?(?:T(-?[\d.HMS]+))?$`)

// toDuration reads Go's form of a duration, which may also start with days, or ISO 8601's.
func (s *Scope) toDuration(v *record.Value) (*record.Value, error) {
	if v.Kind == record.Duration {
		return v, nil
	}
	text := v.Text
	if match := isoDuration.FindStringSubmatch(text); match != nil {
		text = strings.ToLower(match[1] + match[2])
	}
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[2]) // Five digits always fit.
		text = match[1] + strconv.Itoa(24*days) + "h" + match[3]
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return nil, rejectf("%s is not a duration such as 250ms, 1h30m or 7d", rejects.Excerpt(v.Text))
	}
	span := s.timestampValue(time.Unix(0, int64(d)))
	span.Kind = record.Duration
	return span, nil
}

// A width is that of a time bucket: either months or microseconds.
type width struct{ months, micros int64 }

var widths = map[string]width{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1},
	"week": {micros: 7 * record.MicrosPerDay}, "day": {micros: record.MicrosPerDay}, "hour": {micros: record.MicrosPerHour},
	"minute": {micros: record.MicrosPerMinute}, "second": {micros: record.MicrosPerSecond},
}

func parseWidth(s *Scope, v *record.Value) (width, error) {
	if w, ok := widths[v.Text]; ok {
		return w, nil
	}
	if d, err := s.toDuration(v); err == nil && d.Int > 0 && d.Nanos == 0 {
		return width{micros: d.Int}, nil
	}
	return width{}, rejectf("the width comes first, and is whole microseconds such as 5m or 7d, " +
		"or one of second, minute, hour, day, week, month, quarter, year")
}

// bucketOrigin is Monday, 3 January 2000, so that weeks start on Mondays.
const bucketOrigin = 946_857_600 * record.MicrosPerSecond

func timeBucket(s *Scope, args arguments, w width, zone *time.Location) (*record.Value, error) {
	// Far enough inside the range of a Timestamp for any zone and any calendar width.
	const most = math.MaxInt64 / 2
	t, err := s.toTime(args[1], zone)
	if err != nil {
		return nil, err
	}
	if micros := t.UnixMicro(); micros > most || micros < -most || w.micros > most/2 {
		return nil, outOfRange()
	}
	wall := wallClock(t)
	if w.months > 0 {
		year, month, _ := wall.Date()
		month -= (month - 1) % time.Month(w.months)
		return s.timestampValue(inZone(time.Date(year, month, 1, 0, 0, 0, 0, time.UTC), zone)), nil
	}
	past := ((wall.UnixMicro()-bucketOrigin)%w.micros + w.micros) % w.micros
	// Short buckets go by the instant, so that an hour which the clocks repeat is two.
	if zone == time.UTC || w.micros <= record.MicrosPerHour {
		return s.timeValue(record.Timestamp, t.UnixMicro()-past, 0), nil
	}
	return s.timestampValue(inZone(time.UnixMicro(wall.UnixMicro()-past).UTC(), zone)), nil
}
