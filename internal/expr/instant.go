package expr

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // Zones work in an image that has no database of them.

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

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
