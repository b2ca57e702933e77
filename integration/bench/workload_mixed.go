package main

import (
	"strconv"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

// layout is how one producer writes its objects.
type layout struct {
	opening, colon, comma, closing string
	names                          []string
}

var layouts = []layout{
	{"{", ":", ",", "}", []string{"id", "user_id", "status", "country", "amount", "qty", "paid", "created_at", "note"}},
	{"{", ": ", ", ", "}", []string{"amount", "country", "created_at", "id", "note", "paid", "qty", "status", "user_id"}},
	{"{ ", " : ", ", ", " }", []string{"note", "created_at", "paid", "qty", "amount", "country", "status", "user_id", "id"}},
	{"{\n  ", ": ", ",\n  ", "\n}", []string{"created_at", "user_id", "id", "qty", "note", "status", "paid", "amount", "country"}},
}

// remark begins a note, as JSON has it and as COPY prints it.
type remark struct{ json, cell string }

var remarks = []remark{
	{`\"urgent\" `, `"urgent" `},
	{`flat 2\\3\n`, `flat 2\\3\n`},
	{`caf\u00e9 `, `café `},
	{`Zürich 5 € `, `Zürich 5 € `},
}

// mixedWorkload is append from four producers, each with its own order of fields
// and its own spaces. Every note has escapes or accents.
func mixedWorkload() workload {
	plain := appendWorkload()
	rows := inserts(mixedRows)
	return workload{name: "mixed", schema: plain.schema, config: plain.config, record: mixedRecord, expected: rows.expected, ceiling: rows.copyCeiling}
}

func remarkOf(o orders.Order) remark { return remarks[int(o.Cents)%len(remarks)] }

func mixedRecord(n int64, b []byte) broker.Record {
	o := orders.New(n)
	l := layouts[int(o.UserID)%len(layouts)] // by n, each partition would have only one
	separator := l.opening
	for _, name := range l.names {
		b = appendQuoted(append(b, separator...), name)
		b = appendMember(append(b, l.colon...), o, name)
		separator = l.comma
	}
	return keyed(o, append(b, l.closing...))
}

func appendMember(b []byte, o orders.Order, name string) []byte {
	switch name {
	case "id":
		return strconv.AppendInt(b, o.ID, 10)
	case "user_id":
		return strconv.AppendInt(b, o.UserID, 10)
	case "status":
		return appendQuoted(b, o.Status)
	case "country":
		return appendQuoted(b, o.Country)
	case "amount":
		return orders.AppendCents(b, o.Cents)
	case "qty":
		return strconv.AppendInt(b, o.Qty, 10)
	case "paid":
		return strconv.AppendBool(b, o.Paid)
	case "created_at":
		return append(orders.AppendMillis(append(b, '"'), o.CreatedAt), '"')
	default:
		return appendQuoted(b, remarkOf(o).json+o.Note)
	}
}

// appendQuoted takes text that is already escaped.
func appendQuoted(b []byte, text string) []byte { return append(append(append(b, '"'), text...), '"') }

func mixedRows(n int64, row rowFunc) {
	o := orders.New(n)
	o.Note = remarkOf(o).cell + o.Note
	row("orders", o.Cells()...)
}
