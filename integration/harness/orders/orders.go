// Package orders generates the orders that the tests, the demo and the
// benchmark move. An order follows from its number, so a checker can work out
// what a table should hold.
package orders

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

// Partitions is the number of partitions that orders are spread over.
const Partitions = 8

// Columns defines an order's columns, with no key or constraint.
const Columns = `id bigint, user_id bigint, status text, country text, amount numeric(12,2),
	qty int, paid boolean, created_at timestamptz, note text`

// Table creates the table orders, keyed by id.
const Table = `CREATE TABLE orders (` + Columns + `, PRIMARY KEY (id))`

// The 5 statuses and 40 countries make 200 groups to aggregate.
var (
	statuses  = strings.Fields("new paid packed shipped returned")
	countries = strings.Fields(`AR AT AU BD BE BR CA CH CL CN CO CZ DE DK EG ES FI FR GB GR
		ID IE IN IT JP KE KR MX NG NL NO NZ PH PL PT SE TR US VN ZA`)
	words = strings.Fields("ring twice gift wrap please call before noon leave at the back door fragile no invoice")
	notes = makeNotes(4096)
	epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// Order is about 200 bytes as JSON. Its strings need no escaping.
type Order struct {
	ID, UserID      int64
	Status, Country string
	Cents           int64
	Qty             int64
	Paid            bool
	CreatedAt       time.Time
	Note            string
}

// New returns order number n, whose ID is n.
func New(n int64) Order {
	var dice rand.PCG
	dice.Seed(uint64(n), 0)
	roll := func(sides int) int64 { return int64(dice.Uint64() % uint64(sides)) }
	return Order{
		ID:        n,
		UserID:    1 + roll(1_000_000),
		Status:    statuses[roll(len(statuses))],
		Country:   countries[roll(len(countries))],
		Cents:     1 + roll(100_000),
		Qty:       1 + roll(9),
		Paid:      roll(2) == 1,
		CreatedAt: epoch.Add(time.Duration(n) * time.Millisecond),
		Note:      notes[roll(len(notes))],
	}
}

func makeNotes(n int) []string {
	dice := rand.New(rand.NewPCG(0, 0))
	notes := make([]string, n)
	for i := range notes {
		note := make([]string, 9)
		for j := range note {
			note[j] = words[dice.IntN(len(words))]
		}
		notes[i] = strings.Join(note, " ")
	}
	return notes
}

// Partition returns the partition of the order's ID.
func (o Order) Partition() int32 { return int32(o.ID % Partitions) }

// Record returns the order as JSON, keyed by its ID.
func (o Order) Record() broker.Record {
	return broker.Record{
		Partition: o.Partition(),
		Key:       strconv.AppendInt(nil, o.ID, 10),
		Value:     o.AppendJSON(make([]byte, 0, 256), All),
	}
}
