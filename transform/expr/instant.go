package expr

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // Zones work in an image that has no database of them.

	"github.com/lockstep/lockstep/record"
)

func infinite(v *record.Value) bool {
	return instants.has(v.Kind) && (v.Int == record.Infinity || v.Int == record.NegativeInfinity)
}

func outOfRange() error { return rejectf("the time is infinite or out of range") }

// toTimestamp reads a timestamp, a date as its midnight in UTC, or a string.
func toTimestamp(v *record.Value) (record.Value, error) {
	switch {
	case v.Kind == record.String:
		if t, ok := record.ParseTimestamp(v.Text); ok {
			return t, nil
		}
		return fail("%s is not a time such as 2026-01-31T12:00:00Z; read other forms with parse_time()", quoted(v.Text))
	case v.Kind == record.Timestamp, infinite(v):
		return record.Value{Kind: record.Timestamp, Int: v.Int, Nanos: v.Nanos}, nil
	}
	micros, ok := multiplyInts(v.Int, record.MicrosPerDay)
	if !ok {
		return record.Value{}, outOfRange()
	}
	return record.Value{Kind: record.Timestamp, Int: micros}, nil
}

// shift moves an instant or a duration by sign times a timestamp or a duration.
func shift(from, by *record.Value, sign int64) (v record.Value, err error) {
	if v = *from; v.Kind != record.Duration {
		if v, err = toTimestamp(from); err != nil {
			return v, err
		}
	}
	// The extra microsecond keeps the nanoseconds positive while they are carried.
	nanos := 1000 + int64(v.Nanos) + sign*int64(by.Nanos)
	step, stepOK := addInts(sign*by.Int, nanos/1000-1)
	micros, sumOK := addInts(v.Int, step)
	if !stepOK || !sumOK || infinite(&v) || infinite(by) || micros == record.Infinity {
		return record.Value{}, outOfRange()
	}
	return record.Value{Kind: v.Kind, Int: micros, Nanos: uint16(nanos % 1000)}, nil
}

// elapsed is the duration from one instant to another.
func elapsed(to, from *record.Value) (record.Value, error) {
	end, endErr := toTimestamp(to)
	start, startErr := toTimestamp(from)
	if err := cmp.Or(endErr, startErr); err != nil {
		return record.Value{}, err
	}
	v, err := shift(&end, &start, -1)
	v.Kind = record.Duration
	return v, err
}

// toTime is toTimestamp for the calendar, which has no infinity.
func toTime(v *record.Value, zone *time.Location) (time.Time, error) {
	t, err := toTimestamp(v)
	if err == nil && infinite(&t) {
		err = outOfRange()
	}
	return time.UnixMicro(t.Int).Add(time.Duration(t.Nanos)).In(zone), err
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
	return nil, rejectf("%s is not a zone such as Europe/Berlin, UTC or +05:30", quoted(name))
}
