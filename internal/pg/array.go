package pg

import "encoding/binary"

// A binary array is a header of ArrayHeader bytes, which has the length at ArrayLengthAt, and then the elements' cells.
const ArrayHeader, ArrayLengthAt = 20, 12

// AppendArrayHeader begins an array of one dimension, which may have NULLs.
func AppendArrayHeader(dst []byte, element uint32, length int) []byte {
	const dimensions, hasNulls, lowerBound = 1, 1, 1
	for _, word := range [...]uint32{dimensions, hasNulls, element, uint32(length), lowerBound} {
		dst = binary.BigEndian.AppendUint32(dst, word)
	}
	return dst
}
