package logical

import (
	"math"
	"strconv"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// maxBits is the longest fixed bit string. Debezium gives a longer length to
// one that varies.
const maxBits = 1 << 16

// Float makes v the Number with the fewest digits that read back as f, a float
// of 32 or 64 bits.
func Float(v *record.Value, f float64, size int, a *arena.Arena) (err error) {
	v.Kind = record.Number
	switch abs := math.Abs(f); {
	case math.IsInf(f, 1):
		v.Text = "Infinity"
	case math.IsInf(f, -1):
		v.Text = "-Infinity"
	default:
		notation := byte('f')
		if abs != 0 && (abs < 1e-6 || abs >= 1e21) {
			notation = 'e'
		}
		var buffer [32]byte
		v.Text, err = a.Keep(strconv.AppendFloat(buffer[:0], f, notation, -1, size))
	}
	return err
}

// Decimal is Bytes that hold an integer, big-endian in two's complement, whose
// last scale digits lie after the point.
func Decimal(precision, scale int) Type {
	return Type{
		Schema: record.Schema{Type: record.TypeDecimal, Precision: precision, Scale: scale},
		Convert: func(v *record.Value, a *arena.Arena) error {
			return Unscale(v, int64(scale), a)
		},
	}
}

// ScaledDecimal converts an Object of a scale and an unscaled value.
func ScaledDecimal(v *record.Value, a *arena.Arena) error {
	scale, unscaled := v.Field("scale"), v.Field("value")
	if scale.Kind != record.Int || unscaled.Kind != record.Bytes {
		return record.Rejectf(code, "a decimal needs a whole number as its scale, and a value of bytes")
	}
	*v = unscaled.Named(v.Name)
	return Unscale(v, scale.Int, a)
}

// Unscale converts Bytes as [Decimal] does, for a scale that comes with the value.
func Unscale(v *record.Value, scale int64, a *arena.Arena) (err error) {
	if v.Text == marker {
		return nil
	}
	if len(v.Text) > valuetext.MaxUnscaled {
		return record.Rejectf(code, "a decimal has %d bytes, and may have %d at most", len(v.Text), valuetext.MaxUnscaled)
	}
	if scale != int64(int32(scale)) {
		return record.Rejectf(code, "a decimal has the scale %d, which must fit 32 bits", scale)
	}
	var buffer [64]byte
	v.Kind = record.Number
	v.Text, err = a.Keep(valuetext.AppendUnscaled(buffer[:0], v.Text, int32(scale)))
	return err
}

// bitString is Bytes that hold length bits, the lowest byte first. High bytes of
// zero may be left out, so a string of varying length has lost its leading zeros.
func bitString(length int) Type {
	if length < 0 || length > maxBits {
		length = 0
	}
	convert := func(v *record.Value, a *arena.Arena) error {
		if v.Text == marker {
			return nil
		}
		used := valuetext.BitLength(v.Text)
		if length > 0 && used > length {
			return record.Rejectf(code, "a string of %d bits has %d", length, used)
		}
		text, err := a.Text(max(length, used))
		if err != nil {
			return err
		}
		v.Kind, v.Text = record.String, valuetext.Borrow(valuetext.AppendBits(text, v.Text, cap(text)))
		return nil
	}
	return Type{record.Schema{Type: record.TypeBits, Length: length}, convert}
}
