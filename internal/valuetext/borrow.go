package valuetext

import "unsafe"

// Borrow views b as a string without copying. b must never change afterwards,
// which holds for the bytes of a [record.Record].
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
