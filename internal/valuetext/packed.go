package valuetext

import (
	"encoding/base64"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

const (
	// MaxUnscaled is more bytes than PostgreSQL's widest numeric needs. Turning
	// bytes into digits takes more than linear time, so callers refuse more.
	MaxUnscaled = 64 << 10
	// maxZeros is the most zeros after the point that are written without an exponent.
	maxZeros = 40
)

// AppendUnscaled appends the text of a Number that Kafka Connect, Avro and
// Protobuf send as the bytes of an integer, whose last scale digits lie after
// the point.
func AppendUnscaled(dst []byte, raw string, scale int32) []byte {
	var digits [64]byte
	return appendScaled(dst, appendInteger(digits[:0], raw), int64(scale))
}

// appendInteger appends the digits of a big-endian two's complement integer.
// No bytes are zero, as Go's and Protobuf's encoders write it.
func appendInteger(dst []byte, raw string) []byte {
	if len(raw) <= 8 {
		var n int64
		for i := range len(raw) {
			n = n<<8 | int64(raw[i])
		}
		unused := 64 - 8*len(raw)
		return strconv.AppendInt(dst, n<<unused>>unused, 10)
	}
	n := new(big.Int).SetBytes([]byte(raw))
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return n.Append(dst, 10)
}

func appendScaled(dst, digits []byte, scale int64) []byte {
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := int64(len(digits)) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case scale < 0 || whole < -maxZeros:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -scale, 10)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// BitLength returns how many of Debezium's packed bits, whose lowest byte comes first, lie below their leading zeros.
func BitLength(packed string) int {
	if packed = strings.TrimRight(packed, "\x00"); packed == "" {
		return 0
	}
	return 8*(len(packed)-1) + bits.Len8(packed[len(packed)-1])
}

// AppendBits appends the lowest length of those bits, as 0 and 1. High bytes of zero may be left out.
func AppendBits(dst []byte, packed string, length int) []byte {
	for i := length - 1; i >= 0; i-- {
		digit := byte('0')
		if i/8 < len(packed) {
			digit += packed[i/8] >> (i % 8) & 1
		}
		dst = append(dst, digit)
	}
	return dst
}

// AppendFromBase64 decodes text in either alphabet, padded or not. No text means different bytes in two of these.
func AppendFromBase64(dst []byte, text string) (_ []byte, ok bool) {
	encoded := View(strings.TrimRight(text, "=\r\n"))
	decoded, err := base64.RawStdEncoding.AppendDecode(dst, encoded)
	if err != nil {
		decoded, err = base64.RawURLEncoding.AppendDecode(dst, encoded)
	}
	return decoded, err == nil
}
