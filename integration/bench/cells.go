package main

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/integration/harness/orders"
)

// columnTypes has, by table, the type of each column.
type columnTypes map[string][]uint32

func readColumnTypes(ctx context.Context, db *database) (columnTypes, error) {
	rows, err := db.Query(ctx, `
		SELECT relname, atttypid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 ORDER BY attnum`)
	if err != nil {
		return nil, err
	}
	types := columnTypes{}
	var table string
	var oid uint32
	_, err = pgx.ForEachRow(rows, []any{&table, &oid}, func() error {
		types[table] = append(types[table], oid)
		return nil
	})
	return types, err
}

// appendCell turns a value as COPY prints it into its length and its binary
// form, as both COPY and arrays want it. It knows only what the workloads make,
// and reports nothing: a wrong cell fails the check that follows a ceiling.
func appendCell(b []byte, oid uint32, text string) []byte {
	if text == null {
		return binary.BigEndian.AppendUint32(b, math.MaxUint32)
	}
	start := len(b)
	b = appendBinary(append(b, 0, 0, 0, 0), oid, text)
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}

var postgresEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func appendBinary(b []byte, oid uint32, text string) []byte {
	switch oid {
	case pgtype.Int4OID:
		return binary.BigEndian.AppendUint32(b, uint32(parseInteger(text)))
	case pgtype.Int8OID:
		return binary.BigEndian.AppendUint64(b, parseInteger(text))
	case pgtype.NumericOID:
		// The count of digits in base 10,000, the first one's weight, the sign and the scale; then the digits.
		whole, cents, _ := strings.Cut(text, ".")
		n := parseInteger(whole)
		words := []uint64{2, 0, 0, 2, n % 10_000, parseInteger(cents) * 100}
		for n /= 10_000; n > 0; n /= 10_000 {
			words[0], words[1] = words[0]+1, words[1]+1
			words = slices.Insert(words, 4, n%10_000)
		}
		for _, word := range words {
			b = binary.BigEndian.AppendUint16(b, uint16(word))
		}
		return b
	case pgtype.BoolOID:
		if text == "t" {
			return append(b, 1)
		}
		return append(b, 0)
	case pgtype.TimestamptzOID:
		t, _ := time.Parse(orders.TimestampLayout, text)
		return binary.BigEndian.AppendUint64(b, uint64(t.Sub(postgresEpoch).Microseconds()))
	case pgtype.JSONBOID:
		const version = 1
		return append(append(b, version), text...)
	default:
		return append(b, copyEscapes.Replace(text)...)
	}
}

func parseInteger(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

var copyEscapes = strings.NewReplacer(`\n`, "\n", `\\`, `\`)
