package orders

import (
	"strconv"
	"time"
)

// TimestampLayout is how PostgreSQL prints a timestamptz.
const TimestampLayout = "2006-01-02 15:04:05.999999-07"

// Fields is a set of an order's fields other than its ID, which is always there.
type Fields uint8

// The fields, in the order of their columns.
const (
	UserID Fields = 1 << iota
	Status
	Country
	Amount
	Qty
	Paid
	CreatedAt
	Note

	All Fields = 1<<iota - 1
)

// AppendJSON appends the order as an object that has the given fields.
func (o Order) AppendJSON(b []byte, fields Fields) []byte {
	b = strconv.AppendInt(append(b, `{"id":`...), o.ID, 10)
	if fields&UserID != 0 {
		b = strconv.AppendInt(append(b, `,"user_id":`...), o.UserID, 10)
	}
	if fields&Status != 0 {
		b = append(append(append(b, `,"status":"`...), o.Status...), '"')
	}
	if fields&Country != 0 {
		b = append(append(append(b, `,"country":"`...), o.Country...), '"')
	}
	if fields&Amount != 0 {
		b = AppendCents(append(b, `,"amount":`...), o.Cents)
	}
	if fields&Qty != 0 {
		b = strconv.AppendInt(append(b, `,"qty":`...), o.Qty, 10)
	}
	if fields&Paid != 0 {
		b = strconv.AppendBool(append(b, `,"paid":`...), o.Paid)
	}
	if fields&CreatedAt != 0 {
		b = append(AppendMillis(append(b, `,"created_at":"`...), o.CreatedAt), '"')
	}
	if fields&Note != 0 {
		b = append(append(append(b, `,"note":"`...), o.Note...), '"')
	}
	return append(b, '}')
}

// AppendMillis writes a time in UTC with three decimals. It starts from RFC3339,
// which package time formats several times faster than a layout of ours.
func AppendMillis(b []byte, t time.Time) []byte {
	b, ms := t.AppendFormat(b, time.RFC3339), t.Nanosecond()/1e6
	return append(b[:len(b)-len("Z")], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

// Cells returns the order's columns as PostgreSQL prints them in UTC.
func (o Order) Cells() []string {
	return []string{
		strconv.FormatInt(o.ID, 10),
		strconv.FormatInt(o.UserID, 10),
		o.Status,
		o.Country,
		string(AppendCents(nil, o.Cents)),
		strconv.FormatInt(o.Qty, 10),
		strconv.FormatBool(o.Paid)[:1],
		Timestamp(o.CreatedAt),
		o.Note,
	}
}

// Timestamp prints a time in UTC as TimestampLayout does, but faster, for the
// same reason as AppendMillis.
func Timestamp(t time.Time) string {
	b := t.AppendFormat(make([]byte, 0, 40), time.RFC3339Nano)
	b[len(time.DateOnly)] = ' '
	return string(append(b[:len(b)-len("Z")], "+00"...))
}

// AppendCents appends an amount that is not negative, with two decimals.
func AppendCents(b []byte, cents int64) []byte {
	return append(strconv.AppendInt(b, cents/100, 10), '.', byte('0'+cents/10%10), byte('0'+cents%10))
}
