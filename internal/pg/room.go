package pg

import (
	"errors"
	"slices"
)

// RoomFor is a message of no bytes, which grows pgx's buffer once for some parameters.
// pgx would grow it for each, and so leave several times their size as garbage.
type RoomFor [][]byte

func (RoomFor) Frontend()           {}
func (RoomFor) Decode([]byte) error { return errors.ErrUnsupported }

func (params RoomFor) Encode(buffer []byte) ([]byte, error) {
	const besides = 4096
	size := 0
	for _, param := range params {
		size += len(param)
	}
	if size > besides {
		buffer = slices.Grow(buffer, size+besides)
	}
	return buffer, nil
}
