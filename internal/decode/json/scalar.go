package json

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/valuetext"
)

// Strings are scanned eight bytes at a time, by arithmetic that sets
// the high bit of the first byte that does not belong.
const wordSize, ones, highBits = 8, 0x0101010101010101, 0x8080808080808080

// byteAt returns zero at the end of text, which is valid nowhere in JSON.
func byteAt(text string, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func skipSpace(text string, at int) int {
	const spaces uint64 = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for at < len(text) && text[at] <= ' ' && spaces>>text[at]&1 != 0 {
		at++
	}
	return at
}

func skipWord(text string, at int, word string) (end int) {
	if !strings.HasPrefix(text[at:], word) {
		return failed
	}
	return at + len(word)
}

func skipNumber(text string, at int) (end int) {
	if text[at] == '-' {
		at++
	}
	if end = skipDigits(text, at); end == at || text[at] == '0' && end > at+1 {
		return failed
	}
	if byteAt(text, end) == '.' {
		at = end + 1
		if end = skipDigits(text, at); end == at {
			return failed
		}
	}
	if byteAt(text, end)|0x20 == 'e' {
		at = end + 1
		if sign := byteAt(text, at); sign == '+' || sign == '-' {
			at++
		}
		if end = skipDigits(text, at); end == at {
			return failed
		}
	}
	return end
}

func skipDigits(text string, at int) int {
	for uint(at) < uint(len(text)) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// special marks the first quote, backslash or control character among eight bytes. It may mark later bytes, and any that is not ASCII.
func special(w uint64) uint64 {
	// Flipping one bit makes the quote the first byte after the control characters.
	return ((w ^ 2*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)
}

// skipOrdinary passes all that is not special.
func skipOrdinary(text string, at int) int {
	for ; ; at += 8 {
		w := word(text, at)
		if stops := special(w) &^ w & highBits; stops != 0 {
			return at + bits.TrailingZeros64(stops)>>3
		}
	}
}

// word returns eight bytes of text, the first of them lowest, with zeros for those past the end.
// The text has at least eight.
func word(text string, at int) uint64 {
	if at+8 > len(text) {
		return binary.LittleEndian.Uint64([]byte(text[len(text)-8:])) >> (8 * uint(at+8-len(text)))
	}
	return binary.LittleEndian.Uint64([]byte(text[at : at+8]))
}

// finishString reads into s the string that began at start, and that is plain up to at.
func (p *Parser) finishString(s *string, start, at int) (end int) {
	text, escaped := p.text, false
	for end = skipOrdinary(text, at); byteAt(text, end) == '\\'; end = skipOrdinary(text, end+2) {
		escaped = true
	}
	if byteAt(text, end) != '"' || !utf8.ValidString(text[at:end]) {
		return failed
	}
	if *s = text[start:end]; escaped {
		buffer, err := p.arena.Text(len(*s))
		if err != nil {
			return p.fail(err)
		}
		if buffer = appendUnescaped(buffer, *s); buffer == nil {
			return failed
		}
		*s = valuetext.Borrow(buffer)
	}
	return end + 1
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnescaped returns nil if an escape is invalid.
func appendUnescaped(dst []byte, s string) []byte {
	for {
		at := strings.IndexByte(s, '\\')
		if at < 0 {
			return append(dst, s...)
		}
		dst, s = append(dst, s[:at]...), s[at:]
		if c := unescaped[s[1]]; c != 0 {
			dst, s = append(dst, c), s[2:]
			continue
		}
		r, rest := cutCodeUnit(s)
		if utf16.IsSurrogate(r) {
			var low rune
			low, rest = cutCodeUnit(rest)
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil
			}
		}
		if r < 0 {
			return nil
		}
		dst, s = utf8.AppendRune(dst, r), rest
	}
}

// cutCodeUnit reads an escape such as \u00e9 from the start of s. It returns -1 if there is none.
func cutCodeUnit(s string) (unit rune, rest string) {
	if len(s) < 6 || s[:2] != `\u` {
		return -1, s
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	if err != nil {
		return -1, s
	}
	return rune(n), s[6:]
}
