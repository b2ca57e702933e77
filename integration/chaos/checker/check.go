package checker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/integration/chaos/workload"
)

// A Querier is a pool, a connection or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// A sighting is where the database has a record.
type sighting struct {
	seen   bool
	offset int64
	// arrival orders the rows as they were inserted. A dead letter has none.
	arrival int64
}

// An entry is a record that a read_committed consumer finds in a partition.
type entry struct {
	workload.Transfer
	offset, arrival int64
}

type check struct {
	Verdict
	rounds []*workload.Round
	// sightings is by round and place.
	sightings [][]sighting
	// logs is by partition, in offset order.
	logs map[int32][]entry
}

// Check judges a database at rest, which has caught up with the history, and
// the snapshots that were taken on the way there.
func Check(ctx context.Context, db Querier, history *workload.History, snapshots []Snapshot) (*Verdict, error) {
	c := &check{Verdict: Verdict{Anomalies: map[Anomaly]int{}}, rounds: history.Rounds(), logs: map[int32][]entry{}}
	for _, round := range c.rounds {
		c.sightings = append(c.sightings, make([]sighting, len(round.Offsets)))
	}
	if err := cmp.Or(c.readRows(ctx, db), c.readLetters(ctx, db)); err != nil {
		return nil, err
	}
	for _, round := range c.rounds {
		c.settle(round)
	}
	c.checkOrder()
	for _, snapshot := range snapshots {
		c.checkSnapshot(snapshot)
	}
	return &c.Verdict, c.checkModel(ctx, db)
}

func (c *check) readRows(ctx context.Context, db Querier) error {
	var stored workload.Transfer
	var at sighting
	var amount int64
	rows, _ := db.Query(ctx, `SELECT id, kafka_partition, kafka_offset, arrival, amount FROM events`)
	_, err := pgx.ForEachRow(rows, []any{&stored.ID, &stored.Partition, &at.offset, &at.arrival, &amount}, func() error {
		c.Rows++
		if c.sight(stored, at); stored.Bad() {
			c.note(WrongFate, "%+v is a row", stored)
		} else if amount != stored.Amount() {
			c.note(Altered, "%+v has the amount %d", stored, amount)
		}
		return nil
	})
	return err
}

func (c *check) readLetters(ctx context.Context, db Querier) error {
	var stored workload.Transfer
	var at sighting
	var value []byte
	rows, _ := db.Query(ctx, `SELECT partition, "offset", value FROM kafka_dead_letters`)
	_, err := pgx.ForEachRow(rows, []any{&stored.Partition, &at.offset, &value}, func() error {
		c.Letters++
		if _, err := fmt.Sscanf(string(value), `{"id":%d`, &stored.ID); err != nil || !bytes.Equal(value, stored.AppendJSON(nil)) {
			c.note(Altered, "a dead letter holds %q", value)
		} else if c.sight(stored, at); !stored.Bad() {
			c.note(WrongFate, "%+v is a dead letter", stored)
		}
		return nil
	})
	return err
}

func (c *check) sight(stored workload.Transfer, at sighting) {
	number, place := workload.Locate(stored.ID)
	if number < 0 || number >= len(c.rounds) || place >= len(c.sightings[number]) || c.rounds[number].Transfer(place) != stored {
		c.note(Altered, "%+v was never sent", stored)
		return
	}
	if first := c.sightings[number][place]; first.seen {
		c.note(Doubled, "%+v, from offsets %d and %d", stored, first.offset, at.offset)
		return
	}
	if acknowledged := c.rounds[number].Offsets[place]; acknowledged != workload.Unacknowledged && acknowledged != at.offset {
		c.note(Altered, "%+v was acknowledged at offset %d, and stored from %d", stored, acknowledged, at.offset)
	}
	at.seen = true
	c.sightings[number][place] = at
}

// settle compares a round with its sightings, and adds to the logs what belongs there.
func (c *check) settle(round *workload.Round) {
	stored := 0
	for place, at := range c.sightings[round.Number] {
		transfer, offset := round.Transfer(place), round.Offsets[place]
		switch {
		case round.Outcome == workload.Aborted:
			if c.Aborted++; at.seen {
				c.note(AbortedRead, "%+v at offset %d", transfer, at.offset)
			}
			continue
		case round.Outcome == workload.InDoubt || offset == workload.Unacknowledged:
			if c.InDoubt++; !at.seen {
				continue
			}
			offset = at.offset
		case !at.seen:
			c.note(Lost, "%+v at offset %d, sent at %s", transfer, offset, round.Began.Format("15:04:05.000"))
		}
		stored++
		c.logs[transfer.Partition] = append(c.logs[transfer.Partition], entry{transfer, offset, at.arrival})
	}
	if round.Outcome == workload.InDoubt && stored > 0 && stored < len(round.Offsets) {
		c.note(Torn, "%d of the %d records of round %d", stored, len(round.Offsets), round.Number)
	}
}

func (c *check) checkOrder() {
	for _, log := range c.logs {
		slices.SortFunc(log, func(a, b entry) int { return cmp.Compare(a.offset, b.offset) })
		var previous entry
		for _, e := range log {
			if e.arrival == 0 {
				continue
			}
			if e.arrival < previous.arrival {
				c.note(Reordered, "partition %d: offset %d arrived before %d", e.Partition, e.offset, previous.offset)
			}
			previous = e
		}
	}
}
