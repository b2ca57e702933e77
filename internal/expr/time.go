package expr

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // Zones work in an image that has no database of them.

	"github.com/ncruces/go-strftime"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func timeFunctions() map[string]function {
	part := func(of func(time.Time) int) function {
		return calendar(numbers, func(t time.Time) record.Value { return record.IntValue(int64(of(t))) })
	}
	return map[string]function{
		"timestamp": {takes: takes(moments), gives: timestamps, run: func(s *Scope, args arguments) (*record.Value, error) {
			return s.toTimestamp(args[0])
		}},
		"date": calendar(dates, func(t time.Time) record.Value {
			year, month, day := t.Date()
			return record.Value{Kind: record.Date, Int: time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay}
		}),
		"duration":    {takes: takes(texts|durations|numbers, texts), optional: 1, gives: durations, prepare: prepareDuration},
		"from_epoch":  {takes: takes(numbers, texts), gives: timestamps, prepare: reading(1, parseUnit, fromUnits(record.Timestamp))},
		"to_epoch":    {takes: takes(moments|durations, texts), gives: numbers, prepare: reading(1, parseUnit, toUnits)},
		"parse_time":  {takes: takes(texts, texts, texts), optional: 1, gives: timestamps, prepare: zoned(1, parsingLayout, parseTime)},
		"format_time": {takes: takes(moments, texts, texts), optional: 1, gives: texts, prepare: zoned(1, checkLayout, formatTime)},
		"time_bucket": {takes: takes(texts|durations, moments, texts), optional: 1, gives: timestamps,
			prepare: zoned(0, parseWidth, timeBucket)},

		"getFullYear":     part(time.Time.Year),
		"getMonth":        part(func(t time.Time) int { return int(t.Month()) - 1 }),
		"getDate":         part(time.Time.Day),
		"getDayOfMonth":   part(func(t time.Time) int { return t.Day() - 1 }),
		"getDayOfWeek":    part(func(t time.Time) int { return int(t.Weekday()) }),
		"getDayOfYear":    part(func(t time.Time) int { return t.YearDay() - 1 }),
		"getHours":        orLength(time.Hour, part(time.Time.Hour)),
		"getMinutes":      orLength(time.Minute, part(time.Time.Minute)),
		"getSeconds":      orLength(time.Second, part(time.Time.Second)),
		"getMilliseconds": orLength(time.Millisecond, part(func(t time.Time) int { return t.Nanosecond() / int(time.Millisecond) })),
	}
}

// calendar makes a function of a time and an optional zone.
func calendar(gives kinds, of func(time.Time) record.Value) function {
	run := func(s *Scope, args arguments, zone *time.Location) (*record.Value, error) {
		t, err := s.toTime(args[0], zone)
		return s.hold(of(t)), err
	}
	return function{takes: takes(moments, texts), optional: 1, gives: gives, prepare: reading(1, (*Scope).zone, run)}
}

// orLength makes a function of a time also take a duration, and give its length in whole units.
func orLength(unit time.Duration, f function) function {
	prepare := f.prepare
	f.takes = takes(moments|durations, texts)
	f.prepare = func(nodes []node) (body, error) {
		ofTime, err := prepare(nodes)
		return func(s *Scope, args arguments) (*record.Value, error) {
			v := args[0]
			if v.Kind != record.Duration {
				return ofTime(s, args)
			}
			micros := v.Int
			if micros < 0 && v.Nanos > 0 {
				micros++ // Int is rounded down, and this goes towards zero.
			}
			return s.intValue(micros / unit.Microseconds()), nil
		}, err
	}
	return f
}

// zoned is [reading] for a function whose third argument is an optional zone.
func zoned[T any](i int, read reader[T], run func(*Scope, arguments, T, *time.Location) (*record.Value, error)) preparer {
	return func(nodes []node) (body, error) {
		getZone, zoneErr := reader[*time.Location]((*Scope).zone).bind(nodes, 2)
		prepared, err := reading(i, read, func(s *Scope, args arguments, value T) (*record.Value, error) {
			zone, err := getZone(s, args)
			if err != nil {
				return nil, err
			}
			return run(s, args, value, zone)
		})(nodes)
		return prepared, cmp.Or(err, zoneErr)
	}
}

// A layout is that of strftime.
type layout struct {
	text string
	// letters are those of its specifiers.
	letters string
}

var specifier = regexp.MustCompile(`%[-:]?(.?)`)

func checkLayout(s *Scope, v *record.Value) (layout, error) {
	// A specifier writes a few dozen bytes at most.
	if err := s.charge(valueCost * len(v.Text)); err != nil {
		return layout{}, err
	}
	var letters strings.Builder
	for _, match := range specifier.FindAllStringSubmatch(v.Text, -1) {
		if match[1] == "" || !strings.Contains("YCymBbhdejHkIlPpMSLfNzZAauwGgVUWsQnt%cDFvxXrRT+", match[1]) {
			return layout{}, rejectf("%s is not a specifier of strftime", rejects.Excerpt(match[0]))
		}
		letters.WriteString(match[1])
	}
	if letters.Len() == 0 {
		return layout{}, rejectf(`%s is not a layout of strftime, such as "%%Y-%%m-%%d %%H:%%M:%%S"`, rejects.Excerpt(v.Text))
	}
	return layout{v.Text, letters.String()}, nil
}

func parsingLayout(s *Scope, v *record.Value) (layout, error) {
	l, err := checkLayout(s, v)
	if err != nil {
		return l, err
	}
	_, err = strftime.Parse(l.text, "")
	switch _, usable := errors.AsType[*time.ParseError](err); {
	case strings.ContainsAny(l.letters, "Z+"):
		return l, rejectf("an abbreviation such as IST stands for several zones; use %%z, or give the zone as the third argument")
	case err != nil && !usable:
		return l, rejectf("the layout cannot be used to parse: %v", err)
	case !strings.ContainsAny(l.letters, "YyFDxcv"):
		return l, rejectf("the layout has no year; add one to the text and to the layout")
	}
	return l, nil
}

func parseTime(s *Scope, args arguments, l layout, zone *time.Location) (*record.Value, error) {
	t, err := strftime.Parse(l.text, args[0].Text)
	if err != nil {
		return nil, rejectf("%s is not a time of the layout %s", rejects.Excerpt(args[0].Text), rejects.Excerpt(l.text))
	}
	if !strings.Contains(l.letters, "z") {
		t = inZone(t, zone)
	}
	return s.timestampValue(t), nil
}

func formatTime(s *Scope, args arguments, l layout, zone *time.Location) (*record.Value, error) {
	t, err := s.toTime(args[0], zone)
	return s.keep(record.String, strftime.AppendFormat(s.buffer[:0], l.text, t)), err
}

func infinite(v *record.Value) bool {
	return instants.has(v.Kind) && valuetext.IsInfinite(v.Int)
}

func outOfRange() error { return rejectf("the time is infinite or out of range") }

// toTimestamp reads a timestamp, a date as its midnight in UTC, or a string.
func (s *Scope) toTimestamp(v *record.Value) (*record.Value, error) {
	switch {
	case v.Kind == record.Timestamp:
		return v, nil
	case v.Kind == record.String:
		if t, ok := valuetext.ParseTimestamp(v.Text); ok {
			return s.timeValue(record.Timestamp, t.Int, t.Nanos), nil
		}
		return nil, rejectf("%s is not a time such as 2026-01-31T12:00:00Z; read other forms with parse_time()", rejects.Excerpt(v.Text))
	case infinite(v):
		return s.timeValue(record.Timestamp, v.Int, 0), nil
	}
	micros, ok := multiplyInts(v.Int, record.MicrosPerDay)
	if !ok {
		return nil, outOfRange()
	}
	return s.timeValue(record.Timestamp, micros, 0), nil
}

// finite returns a duration, or a timestamp that is not infinite.
func (s *Scope) finite(v *record.Value) (*record.Value, error) {
	if v.Kind == record.Duration {
		return v, nil
	}
	t, err := s.toTimestamp(v)
	if err == nil && infinite(t) {
		return nil, outOfRange()
	}
	return t, err
}

// shift adds sign times b to a. Each is a time or a duration.
func (s *Scope) shift(a, b *record.Value, sign int64) (*record.Value, error) {
	from, fromErr := s.finite(a)
	by, byErr := s.finite(b)
	if err := cmp.Or(fromErr, byErr); err != nil {
		return nil, err
	}
	// The extra microsecond keeps the nanoseconds positive while they are carried.
	nanos := 1000 + int64(from.Nanos) + sign*int64(by.Nanos)
	step, stepOK := addInts(sign*by.Int, nanos/1000-1)
	micros, sumOK := addInts(from.Int, step)
	if !stepOK || !sumOK || micros == record.Infinity {
		return nil, outOfRange()
	}
	kind := record.Timestamp
	if from.Kind == by.Kind {
		kind = record.Duration
	}
	return s.timeValue(kind, micros, uint16(nanos%1000)), nil
}

func (s *Scope) toTime(v *record.Value, zone *time.Location) (time.Time, error) {
	t, err := s.finite(v)
	if err != nil {
		return time.Time{}, err
	}
	return time.UnixMicro(t.Int).Add(time.Duration(t.Nanos)).In(zone), nil
}

// wallClock returns the time in UTC that a clock shows as t does.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// inZone undoes wallClock. A time that the zone's clocks skip is read as if
// they had not yet moved, as PostgreSQL reads it.
func inZone(wall time.Time, zone *time.Location) time.Time {
	year, month, day := wall.Date()
	hour, minute, second := wall.Clock()
	t := time.Date(year, month, day, hour, minute, second, wall.Nanosecond(), zone)
	return t.Add(max(wall.Sub(wallClock(t)), 0))
}

// zone reads an optional zone. The scope remembers those that records name.
func (s *Scope) zone(v *record.Value) (*time.Location, error) {
	const mostZones = 1024
	if v.Kind == record.Absent {
		return time.UTC, nil
	}
	if zone, ok := s.zones[v.Text]; ok {
		return zone, nil
	}
	name := strings.Clone(v.Text)
	zone, err := loadZone(name)
	if err != nil {
		return nil, err
	}
	if s.zones == nil || len(s.zones) == mostZones {
		s.zones = map[string]*time.Location{}
	}
	s.zones[name] = zone
	return zone, nil
}

func loadZone(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	// The names of the machine's own zone would make a result depend on the machine.
	if zone, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" && name != "localtime" {
		return zone, nil
	}
	return nil, rejectf("%s is not a zone such as Europe/Berlin, UTC or +05:30", rejects.Excerpt(name))
}
