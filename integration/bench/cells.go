package main

import (
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/integration/harness/orders"
)

// column encodes one of an order's columns in PostgreSQL's binary format, for
// the ceilings.
type column struct {
	oid    uint32
	encode func([]byte, orders.Order) []byte
}

var postgresEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

var orderColumns = []column{
	{pgtype.Int8OID, func(b []byte, o orders.Order) []byte { return binary.BigEndian.AppendUint64(b, uint64(o.ID)) }},
	{pgtype.Int8OID, func(b []byte, o orders.Order) []byte { return binary.BigEndian.AppendUint64(b, uint64(o.UserID)) }},
	{pgtype.TextOID, func(b []byte, o orders.Order) []byte { return append(b, o.Status...) }},
	{pgtype.TextOID, func(b []byte, o orders.Order) []byte { return append(b, o.Country...) }},
	{pgtype.NumericOID, func(b []byte, o orders.Order) []byte {
		// Two digits in base 10,000, one either side of the point; positive; scale 2.
		for _, word := range [...]int64{2, 0, 0, 2, o.Cents / 100, o.Cents % 100 * 100} {
			b = binary.BigEndian.AppendUint16(b, uint16(word))
		}
		return b
	}},
	{pgtype.Int4OID, func(b []byte, o orders.Order) []byte { return binary.BigEndian.AppendUint32(b, uint32(o.Qty)) }},
	{pgtype.BoolOID, func(b []byte, o orders.Order) []byte {
		if o.Paid {
			return append(b, 1)
		}
		return append(b, 0)
	}},
	{pgtype.TimestamptzOID, func(b []byte, o orders.Order) []byte {
		return binary.BigEndian.AppendUint64(b, uint64(o.CreatedAt.Sub(postgresEpoch).Microseconds()))
	}},
	{pgtype.TextOID, func(b []byte, o orders.Order) []byte { return append(b, o.Note...) }},
}

// appendCell appends the value after its length, as both COPY and arrays want it.
func (c column) appendCell(b []byte, o orders.Order) []byte {
	start := len(b)
	b = c.encode(append(b, 0, 0, 0, 0), o)
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}
