package valuetext

import (
	"math"
	"strings"
	"time"

	"github.com/lockstep/lockstep/record"
)

// A Moment is a date, a time of day or both, as it was written.
type Moment struct {
	// Days counts from 1970-01-01. It may be [record.Infinity] or [record.NegativeInfinity].
	Days int64
	// Micros and Nanos are the time of day, up to and including 24:00:00.
	Micros int64
	Nanos  uint16
	// Offset is the zone in seconds east of UTC, and 0 if there was none.
	Offset  int32
	HasDate bool
}

// ParseTimestamp reads a date, with or without a time of day, as [ParseMoment]
// does, and returns it as a Timestamp. No zone means UTC.
func ParseTimestamp(text string) (record.Value, bool) {
	m, ok := ParseMoment(text)
	if !ok {
		return record.Value{}, false
	}
	return m.Timestamp()
}

// MomentAt splits a Timestamp's Int and Nanos into its day and its time, in UTC.
func MomentAt(micros int64, nanos uint16) Moment {
	if IsInfinite(micros) {
		return Moment{Days: micros, HasDate: true}
	}
	m := Moment{Days: micros / record.MicrosPerDay, Micros: micros % record.MicrosPerDay, Nanos: nanos, HasDate: true}
	if m.Micros < 0 {
		m.Days, m.Micros = m.Days-1, m.Micros+record.MicrosPerDay
	}
	return m
}

// Timestamp returns the instant, if m has a date that a Timestamp can hold.
func (m Moment) Timestamp() (record.Value, bool) {
	const mostDays = math.MaxInt64/record.MicrosPerDay - 2
	switch {
	case IsInfinite(m.Days):
		return record.Value{Kind: record.Timestamp, Int: m.Days}, true
	case !m.HasDate || m.Days > mostDays || m.Days < -mostDays:
		return record.Value{}, false
	}
	micros := m.Days*record.MicrosPerDay + m.Micros - int64(m.Offset)*record.MicrosPerSecond
	return record.Value{Kind: record.Timestamp, Int: micros, Nanos: m.Nanos}, true
}

// ParseMoment reads RFC 3339 and those variants that have one meaning: a date
// or a time alone, a space for the T, no seconds, a zone such as -04, +0530 or
// UTC or none, a signed year or BC, and infinity. A date starts with its year.
func ParseMoment(text string) (Moment, bool) {
	s := timeScanner{text: strings.TrimSpace(text)}
	var m Moment
	switch {
	case len(s.text) > 2 && s.text[2] == ':':
		m.Micros, m.Nanos = s.clock()
	case len(s.text) < len("2006-01-02"):
		return parseInfinity(s.text)
	default:
		m.HasDate, m.Days = true, s.date()
		if rest := s.text[s.at:]; len(rest) > 3 && rest[3] == ':' && (s.take('T') || s.take(' ') || s.take('t')) {
			m.Micros, m.Nanos = s.clock()
		}
	}
	m.Offset = s.zone()
	return m, !s.failed && s.at == len(s.text)
}

func parseInfinity(text string) (Moment, bool) {
	if strings.EqualFold(text, "-infinity") {
		return Moment{Days: record.NegativeInfinity, HasDate: true}, true
	}
	return Moment{Days: record.Infinity, HasDate: true}, strings.EqualFold(strings.TrimPrefix(text, "+"), "infinity")
}

// A timeScanner remembers a failure, so that its steps need not check.
type timeScanner struct {
	text   string
	at     int
	failed bool
}

func (s *timeScanner) require(ok bool) {
	if !ok {
		s.failed = true
	}
}

func (s *timeScanner) take(b byte) bool {
	if s.at < len(s.text) && s.text[s.at] == b {
		s.at++
		return true
	}
	return false
}

func (s *timeScanner) atDigit() bool { return s.at < len(s.text) && s.text[s.at]-'0' <= 9 }

// digits reads up to most digits, and returns their value and their count.
func (s *timeScanner) digits(most int) (n int64, count int) {
	for rest := s.text[s.at:]; count < min(most, len(rest)) && rest[count]-'0' <= 9; count++ {
		n = n*10 + int64(rest[count]-'0')
	}
	s.at += count
	return n, count
}

// pair reads two digits that make at most limit.
func (s *timeScanner) pair(limit byte) int64 {
	if rest := s.text[s.at:]; len(rest) >= 2 {
		if tens, ones := rest[0]-'0', rest[1]-'0'; tens <= 9 && ones <= 9 && tens*10+ones <= limit {
			s.at += 2
			return int64(tens*10 + ones)
		}
	}
	s.failed = true
	return 0
}

func (s *timeScanner) date() int64 {
	negative := s.take('-')
	signed := negative || s.take('+')
	year, count := s.digits(7)
	s.require(count >= 4 && (year > 0 || signed))
	if negative {
		year = -year
	}
	if rest, ok := strings.CutSuffix(s.text, " BC"); ok && !signed {
		s.text, year = rest, 1-year
	}
	separator := byte('-')
	if !s.take(separator) {
		separator = '/'
		s.require(s.take(separator))
	}
	month := s.pair(12)
	s.require(s.take(separator))
	day := s.pair(31)
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	s.require(month > 0 && day > 0 && (day <= 28 || date.Day() == int(day)))
	return date.Unix() / secondsPerDay
}

func (s *timeScanner) clock() (micros int64, nanos uint16) {
	micros = s.pair(24) * record.MicrosPerHour
	s.require(s.take(':'))
	micros += s.pair(59) * record.MicrosPerMinute
	var fraction int64
	if s.take(':') {
		// A leap second runs into the next minute, as in Postgres.
		micros += s.pair(60) * record.MicrosPerSecond
		if s.take('.') || s.take(',') {
			fraction = s.fraction()
		}
	}
	s.require(micros*1000+fraction <= record.MicrosPerDay*1000)
	return micros + fraction/1000, uint16(fraction % 1000)
}

// nanosPerUnit has the worth of a fraction's last digit, by how many there are.
var nanosPerUnit = [...]int64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// fraction reads a second's fraction as nanoseconds.
func (s *timeScanner) fraction() int64 {
	nanos, count := s.digits(9)
	s.require(count > 0)
	nanos *= nanosPerUnit[count]
	for ; s.atDigit(); s.at++ {
		// Later digits matter only in lifting half a microsecond above a tie.
		if s.text[s.at] != '0' && nanos%1000 == 500 {
			nanos++
		}
	}
	return nanos
}

func (s *timeScanner) zone() int32 {
	s.take(' ')
	if s.take('Z') || s.take('z') {
		s.zoneName()
		return 0
	}
	west := s.take('-')
	if !west && !s.take('+') {
		if rest := s.text[s.at:]; rest == "UTC" || rest == "GMT" {
			s.at = len(s.text)
		}
		return 0
	}
	offset := s.pair(15) * 3600
	if s.take(':') || s.atDigit() {
		offset += s.pair(59) * 60
		if s.take(':') {
			offset += s.pair(59)
		}
	}
	s.zoneName()
	if west {
		offset = -offset
	}
	return int32(offset)
}

// zoneName skips a name that only repeats the offset before it, as Java's
// [Europe/Paris] and Go's CET do.
func (s *timeScanner) zoneName() {
	rest := s.text[s.at:]
	bracketed := len(rest) > 2 && rest[0] == '[' && strings.IndexByte(rest, ']') == len(rest)-1
	abbreviated := len(rest) > len(" PM") && len(rest) <= 6 && rest[0] == ' ' && strings.Trim(rest[1:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
	if bracketed || abbreviated {
		s.at = len(s.text)
	}
}
