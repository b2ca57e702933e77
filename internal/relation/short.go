package relation

import (
	"encoding/binary"

	"github.com/lockstep/lockstep/record"
)

// shortDigits is how many digits an int64 always holds.
const shortDigits = 18

var powersOfTen = [shortDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// appendShortNumeric appends units / 10^scale, unless that is large or long or does not fit the column.
func (c *Codec) appendShortNumeric(dst []byte, units int64, scale int) (_ []byte, ok bool) {
	const limit = 1e15 // leaves room to fill the last group
	if units <= -limit || units >= limit {
		return dst, false
	}
	sign, shown := positiveSign, scale
	if units < 0 {
		sign, units = negativeSign, -units
	}
	if precision, kept, declared := c.typ.precision(); declared {
		if kept < 0 {
			return dst, false
		}
		if scale > kept {
			unit := powersOfTen[scale-kept]
			units, scale = (units+unit/2)/unit, kept
		}
		if digits := precision - kept + scale; digits < 0 || digits <= shortDigits && units >= powersOfTen[digits] {
			return dst, false
		}
		shown = kept
	}
	if units == 0 {
		return appendNumericHeader(dst, 0, 0, positiveSign, shown), true
	}
	padding := -scale & (groupDigits - 1)
	rest, lowest := uint64(units*powersOfTen[padding]), -(scale+padding)/groupDigits
	for ; rest%numericBase == 0; rest /= numericBase {
		lowest++
	}
	var groups [5]uint16
	count := 0
	for ; rest > 0; rest /= numericBase {
		groups[count] = uint16(rest % numericBase)
		count++
	}
	dst = appendNumericHeader(dst, count, lowest+count-1, sign, shown)
	for i := count - 1; i >= 0; i-- {
		dst = binary.BigEndian.AppendUint16(dst, groups[i])
	}
	return dst, true
}

// parseUsualTimestamp reads, by position, a time such as 2023-11-14T22:13:20.012Z, with
// up to six digits of fraction and a zone of Z, +hh:mm or none. It leaves the rest to [valuetext.ParseMoment].
func parseUsualTimestamp(text string) (micros int64, ok bool) {
	if len(text) < len("2006-01-02T15:04:05") || text[10] != 'T' && text[10] != ' ' {
		return 0, false
	}
	date, dateOK := pairs(text[2:10], '-')
	clock, clockOK := pairs(text[11:19], ':')
	tens, ones := text[0]-'0', text[1]-'0'
	year, month, day := int64(tens)*1000+int64(ones)*100+date&0xff, date>>24&0xff, date>>48&0xff
	hour, minute, second := clock&0xff, clock>>24&0xff, clock>>48&0xff
	if !dateOK || !clockOK || tens-1 > 8 || ones > 9 || month < 1 || month > 12 || day < 1 || day > monthDays[month] ||
		hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	rest := text[19:]
	if len(rest) > 1 && rest[0] == '.' {
		n := 1
		for ; n < len(rest) && n <= 6 && rest[n]-'0' <= 9; n++ {
			micros = micros*10 + int64(rest[n]-'0')
		}
		if n == 1 {
			return 0, false
		}
		micros, rest = micros*powersOfTen[7-n], rest[n:]
	}
	east, ok := parseUsualZone(rest)
	return micros + ((daysSince1970(year, month, day)*24+hour)*3600+(minute-east)*60+second)*record.MicrosPerSecond, ok
}

// monthDays leaves a leap day to the general reader.
var monthDays = [...]int64{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// pairs reads eight bytes such as 22:13:20 at once. Bytes 0, 3 and 6 of the result have the three numbers.
func pairs(text string, separator uint64) (numbers int64, ok bool) {
	const ones, separators = 0x0101010101010101, 0x0000010000010000
	digits := binary.LittleEndian.Uint64([]byte(text)) ^ ('0'*(ones-separators) + separator*separators)
	// The sum sets the high bit of a digit above 9, or of a separator that differs.
	return int64(digits*10 + digits>>8), (digits+0x76*ones+9*separators|digits)&(0x80*ones) == 0
}

func parseUsualZone(text string) (minutesEast int64, ok bool) {
	if len(text) != len("+00:00") {
		return 0, text == "Z" || text == ""
	}
	tens, hours, tenMinutes, minutes := text[1]-'0', text[2]-'0', text[4]-'0', text[5]-'0'
	minutesEast = int64(tens)*600 + int64(hours)*60 + int64(tenMinutes)*10 + int64(minutes)
	ok = text[3] == ':' && hours <= 9 && tenMinutes <= 5 && minutes <= 9 && minutesEast < 16*60
	if text[0] == '-' {
		return -minutesEast, ok
	}
	return minutesEast, ok && text[0] == '+'
}

// daysSince1970 counts years from March, which puts a leap day last. The year is positive.
func daysSince1970(year, month, day int64) int64 {
	if month <= 2 {
		year, month = year-1, month+12
	}
	y, m := uint32(year), uint32(month)
	return int64(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) + day - 719_469
}
