package expr

import (
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/lockstep/lockstep/record"
)

const secondsPerDay = record.MicrosPerDay / record.MicrosPerSecond

func parseUnit(_ *Scope, v *record.Value) (time.Duration, error) {
	switch v.Text {
	case "days":
		return 24 * time.Hour, nil
	case "hours":
		return time.Hour, nil
	case "minutes":
		return time.Minute, nil
	case "seconds":
		return time.Second, nil
	case "millis":
		return time.Millisecond, nil
	case "micros":
		return time.Microsecond, nil
	case "nanos":
		return time.Nanosecond, nil
	}
	return 0, rejectf("the unit %s is not one of days, hours, minutes, seconds, millis, micros, nanos", quoted(v.Text))
}

// inMicros returns so many nanoseconds as a number of microseconds.
func (s *Scope) inMicros(nanos time.Duration) record.Value {
	if nanos%time.Microsecond == 0 {
		return record.IntValue(nanos.Microseconds())
	}
	return s.smallValue(small{int64(nanos), 3})
}

// fromUnits makes a Timestamp or a Duration of a number.
func fromUnits(kind record.Kind) func(*Scope, arguments, time.Duration) (record.Value, error) {
	return func(s *Scope, args arguments, unit time.Duration) (record.Value, error) {
		factor := s.inMicros(unit)
		micros, err := multiplication().of(s, args[0], &factor)
		if err != nil {
			return micros, err
		}
		whole, nanos := micros, record.IntValue(0)
		if micros.Kind != record.Int {
			if whole, nanos, err = s.splitMicros(&micros); err != nil {
				return whole, err
			}
		}
		n, exact := smallInteger(&nanos)
		switch {
		case whole.Kind != record.Int, whole.Int == record.Infinity, whole.Int == record.NegativeInfinity:
			return fail("%s is out of range; check the unit", digitsOf(args[0]))
		case !exact:
			return fail("%s has a part below a nanosecond; round() it", digitsOf(args[0]))
		}
		return record.Value{Kind: kind, Int: whole.Int, Nanos: uint16(n)}, nil
	}
}

func (s *Scope) splitMicros(micros *record.Value) (whole, nanos record.Value, err error) {
	thousand := record.IntValue(1000)
	if whole, err = rounding(apd.RoundFloor).to(s, micros, 0); err == nil {
		if nanos, err = subtraction().of(s, micros, &whole); err == nil {
			nanos, err = multiplication().of(s, &nanos, &thousand)
		}
	}
	return whole, nanos, err
}

func toUnits(s *Scope, args arguments, unit time.Duration) (v record.Value, err error) {
	if v = *args[0]; v.Kind != record.Duration {
		if v, err = toTimestamp(args[0]); err != nil {
			return v, err
		}
	}
	if infinite(&v) {
		return record.Value{}, outOfRange()
	}
	whole, part, divisor := record.IntValue(v.Int), s.inMicros(time.Duration(v.Nanos)), s.inMicros(unit)
	micros, err := addition().of(s, &whole, &part)
	if err != nil {
		return micros, err
	}
	return s.divide(&micros, &divisor)
}

func prepareDuration(args []node) (body, error) {
	const usage = `write duration("1h30m") or duration(90, "minutes")`
	want, run := texts|durations, body(func(s *Scope, args arguments) (record.Value, error) {
		return toDuration(args[0])
	})
	if len(args) > 1 {
		var err error
		if run, err = reading(1, parseUnit, fromUnits(record.Duration))(args); err != nil {
			return nil, err
		}
		want = numbers
	}
	return func(s *Scope, args arguments) (record.Value, error) {
		if !want.has(args[0].Kind) {
			return fail("needs %s here, not %s; %s", want, args[0].Kind, usage)
		}
		return run(s, args)
	}, nil
}

var leadingDays = regexp.MustCompile(`^(-?)(\d{1,5})d(\d.*)?$`)

// toDuration reads Go's form of a duration, which may also start with days.
func toDuration(v *record.Value) (record.Value, error) {
	if v.Kind == record.Duration {
		return *v, nil
	}
	text := v.Text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[2]) // Five digits always fit.
		text = match[1] + strconv.Itoa(24*days) + "h" + match[3]
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return fail("%s is not a duration such as 250ms, 1h30m or 7d", quoted(v.Text))
	}
	span := record.TimestampValue(time.Unix(0, int64(d)))
	span.Kind = record.Duration
	return span, nil
}

// A width is that of a time bucket: either months or microseconds.
type width struct{ months, micros int64 }

func parseWidth(_ *Scope, v *record.Value) (width, error) {
	switch v.Text {
	case "year":
		return width{months: 12}, nil
	case "quarter":
		return width{months: 3}, nil
	case "month":
		return width{months: 1}, nil
	case "week":
		return width{micros: 7 * record.MicrosPerDay}, nil
	case "day":
		return width{micros: record.MicrosPerDay}, nil
	case "hour":
		return width{micros: record.MicrosPerHour}, nil
	case "minute":
		return width{micros: record.MicrosPerMinute}, nil
	case "second":
		return width{micros: record.MicrosPerSecond}, nil
	}
	if d, err := toDuration(v); err == nil && d.Int > 0 && d.Nanos == 0 {
		return width{micros: d.Int}, nil
	}
	return width{}, rejectf("the width comes first, and is whole microseconds such as 5m or 7d, " +
		"or one of second, minute, hour, day, week, month, quarter, year")
}

// bucketOrigin is Monday, 3 January 2000, so that weeks start on Mondays.
const bucketOrigin = 946_857_600 * record.MicrosPerSecond

func timeBucket(_ *Scope, args arguments, w width, zone *time.Location) (record.Value, error) {
	// Far enough inside the range of a Timestamp for any zone and any calendar width.
	const most = math.MaxInt64 / 2
	t, err := toTime(args[1], zone)
	if err != nil {
		return record.Value{}, err
	}
	if micros := t.UnixMicro(); micros > most || micros < -most || w.micros > most/2 {
		return record.Value{}, outOfRange()
	}
	wall := wallClock(t)
	if w.months > 0 {
		year, month, _ := wall.Date()
		month -= (month - 1) % time.Month(w.months)
		return record.TimestampValue(inZone(time.Date(year, month, 1, 0, 0, 0, 0, time.UTC), zone)), nil
	}
	past := ((wall.UnixMicro()-bucketOrigin)%w.micros + w.micros) % w.micros
	// Short buckets go by the instant, so that an hour which the clocks repeat is two.
	if zone == time.UTC || w.micros <= record.MicrosPerHour {
		return record.Value{Kind: record.Timestamp, Int: t.UnixMicro() - past}, nil
	}
	return record.TimestampValue(inZone(time.UnixMicro(wall.UnixMicro()-past).UTC(), zone)), nil
}
