package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// field is a member of a record, and the column that it fills. Its value comes
// from an order, as COPY prints it.
type field struct {
	name, sqlType string
	value         func(orders.Order) string
}

var (
	idField   = field{"id", "bigint", func(o orders.Order) string { return integer(o.ID) }}
	userField = field{"user_id", "bigint", func(o orders.Order) string { return integer(o.UserID) }}
	qtyField  = field{"qty", "int", func(o orders.Order) string { return integer(o.Qty) }}
	paidField = field{"paid", "boolean", func(o orders.Order) string { return strconv.FormatBool(o.Paid)[:1] }}
	noteField = field{"note", "text", func(o orders.Order) string { return o.Note }}
	timeField = field{"created_at", "timestamptz", func(o orders.Order) string { return orders.Timestamp(o.CreatedAt) }}
)

// shapeWorkload inserts flat records of an id and other fields into one table.
func shapeWorkload(name string, divisor int64, others ...field) workload {
	fields := append([]field{idField}, others...)
	var columns strings.Builder
	for _, f := range fields {
		fmt.Fprintf(&columns, "%s %s, ", f.name, f.sqlType)
	}
	rows := inserts(func(n int64, row rowFunc) {
		o, cells := orders.New(n), make([]string, len(fields))
		for i, f := range fields {
			cells[i] = f.value(o)
		}
		row("events", cells...)
	})
	return workload{
		name: name, divisor: divisor,
		schema: `CREATE TABLE events (` + columns.String() + `PRIMARY KEY (id))`,
		config: `tables: [{name: events}]`,
		record: func(n int64, b []byte) broker.Record {
			o := orders.New(n)
			b = append(b, '{')
			for _, f := range fields {
				b = append(f.appendJSON(b, o), ',')
			}
			return keyed(o, append(b[:len(b)-1], '}'))
		},
		expected: rows.expected, ceiling: rows.copyCeiling,
	}
}

func (f field) appendJSON(b []byte, o orders.Order) []byte {
	b = append(append(append(b, '"'), f.name...), `":`...)
	switch value := f.value(o); f.sqlType {
	case "text": // whose only escape, \n, is the same in COPY and JSON
		return appendQuoted(b, value)
	case "boolean":
		return strconv.AppendBool(b, value == "t")
	case "timestamptz":
		day, clock, _ := strings.Cut(strings.TrimSuffix(value, "+00"), " ")
		return append(b, `"`+day+"T"+clock+`Z"`...)
	default:
		return append(b, value...)
	}
}

// tinyWorkload has records of about 50 bytes.
func tinyWorkload() workload {
	return shapeWorkload("50B", 1, userField, qtyField, paidField)
}

func narrowWorkload() workload {
	return shapeWorkload("3-columns", 1, timeField, noteField)
}

// wideWorkload has 200 columns of six types, in records of about 4 KB.
func wideWorkload() workload {
	const columns = 200
	kinds := []field{
		userField, qtyField, paidField, timeField,
		{"status", "text", func(o orders.Order) string { return o.Status }},
		{"amount", "numeric(12,2)", func(o orders.Order) string { return money(o.Cents) }},
	}
	var fields []field
	for i := range int64(columns - 1) {
		kind := kinds[int(i)%len(kinds)]
		fields = append(fields, field{kind.name + "_" + integer(i), kind.sqlType, func(o orders.Order) string {
			return kind.value(orders.New(o.ID*columns + i))
		}})
	}
	return shapeWorkload("200-columns", 12, fields...)
}

// deepWorkload stores a document of about 1.3 KB, 32 levels deep, as jsonb.
func deepWorkload() workload {
	const steps = 16 // of an object and an array each
	return shapeWorkload("deep-jsonb", 8, field{"thread", "jsonb", func(o orders.Order) string {
		var b []byte // with the spaces, and the order of names, that jsonb prints
		for step := range int64(steps) {
			reply := orders.New(o.ID*steps + step)
			b = fmt.Appendf(b, `{"by": %d, "seen": %t, "score": %s, "state": "%s", "replies": [`, reply.UserID, reply.Paid, money(reply.Cents), reply.Status)
		}
		return string(b) + strings.Repeat("]}", steps)
	}})
}

// articleWorkload has records that are nearly all one text, of size bytes.
func articleWorkload(name string, size, divisor int64) workload {
	return shapeWorkload(name, divisor, userField, timeField, field{"body", "text", func(o orders.Order) string {
		start := o.UserID * o.Cents % (proseBytes - size)
		return strings.ReplaceAll(prose()[start:start+size], "\n", `\n`)
	}})
}

const proseBytes = 8 << 20

// prose is paragraphs of made-up words, some far commoner than others, so that it
// compresses about as a language does.
var prose = sync.OnceValue(func() string {
	dice := rand.New(rand.NewPCG(0, 0))
	words := make([][]byte, 20_000)
	for i := range words {
		for range 2 + dice.IntN(8) {
			words[i] = append(words[i], byte('a'+dice.IntN(26)))
		}
	}
	rank := rand.NewZipf(dice, 1.1, 2, uint64(len(words)-1))
	var text []byte
	for len(text) < proseBytes {
		for range 20 + dice.IntN(100) {
			text = append(append(text, words[rank.Uint64()]...), ' ')
		}
		text[len(text)-1] = '\n'
	}
	return string(text)
})
