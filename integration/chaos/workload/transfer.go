// Package workload produces the fault suite's records, and keeps the history
// of what Kafka acknowledged.
//
// Records are sent in rounds. A record's id is its round and its place there,
// and its contents follow from the id, so the history holds little more than
// an offset for each. The client is franz-go, which the product does not use.
package workload

import (
	"strconv"
)

const (
	// Accounts is the number of accounts in the ledger.
	Accounts = 64
	// cellsPerPartition keeps each key of the upsert table on one partition,
	// since there is no order across them.
	cellsPerPartition = 100
)

// Schema creates the tables. Nothing in events is unique, so a double shows.
const Schema = `
	CREATE TABLE events (
		arrival bigint GENERATED ALWAYS AS IDENTITY, id bigint, kafka_offset bigint,
		kafka_partition int, amount int CHECK (amount > 0));
	CREATE INDEX ON events (kafka_partition, kafka_offset);
	CREATE TABLE cells (cell int PRIMARY KEY, id bigint, amount int, kafka_partition int, kafka_offset bigint);
	CREATE TABLE ledger (account int PRIMARY KEY, balance bigint, entries bigint)`

// Tables is the part of Lockstep's configuration that fills them.
const Tables = `
tables:
  - name: events
    columns: {kafka_partition: partition, kafka_offset: offset}
  - name: cells
    mode: upsert
    columns: {kafka_partition: partition, kafka_offset: offset}
  - name: ledger
    mode: aggregate
    columns: {account: value.payer, balance: -value.amount}
    aggregate: {balance: sum, entries: count}
  - name: ledger
    mode: aggregate
    columns: {account: value.payee, balance: value.amount}
    aggregate: {balance: sum, entries: count}
`

// A Transfer is one record.
type Transfer struct {
	ID        int64
	Partition int32
}

// draw returns one of the transfer's independent pseudo-random numbers below n.
func (t Transfer) draw(which, n uint64) int64 {
	x := (uint64(t.ID)<<2 | which) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return int64((x ^ x>>32) % n)
}

// AmountSQL is [Transfer.Amount] over a column id.
const AmountSQL = `id % 997 + 1`

// Amount is what the payer gives the payee.
func (t Transfer) Amount() int64 { return t.ID%997 + 1 }

// Payer is an account.
func (t Transfer) Payer() int64 { return t.draw(0, Accounts) }

// Payee is an account.
func (t Transfer) Payee() int64 { return t.draw(1, Accounts) }

// Cell is the key in the upsert table.
func (t Transfer) Cell() int64 {
	return int64(t.Partition)*cellsPerPartition + t.draw(2, cellsPerPartition)
}

// flaw returns what a bad record has in place of its amount.
func (t Transfer) flaw() string {
	switch n := t.draw(3, 50_000); {
	case n == 0:
		return `0` // Only PostgreSQL can refuse it, which costs several transactions.
	case n <= 10:
		return `"much"`
	case n <= 20:
		return `}{`
	}
	return ""
}

// Bad reports whether the record must become a dead letter.
func (t Transfer) Bad() bool { return t.flaw() != "" }

// AppendJSON appends the record's value.
func (t Transfer) AppendJSON(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"id":`...), t.ID, 10)
	b = strconv.AppendInt(append(b, `,"cell":`...), t.Cell(), 10)
	b = strconv.AppendInt(append(b, `,"payer":`...), t.Payer(), 10)
	b = strconv.AppendInt(append(b, `,"payee":`...), t.Payee(), 10)
	b = append(b, `,"amount":`...)
	if flaw := t.flaw(); flaw != "" {
		return append(append(b, flaw...), '}')
	}
	return append(strconv.AppendInt(b, t.Amount(), 10), '}')
}
