package checker

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/integration/chaos/workload"
)

// A Snapshot is the database at one instant: a window for each partition.
type Snapshot []Window

// A Window is a partition's stored offset, and what the tables hold from an
// earlier offset on.
type Window struct {
	Partition    int32
	From, Stored int64
	// Count and OffsetSum are of the rows and dead letters, with no upper
	// bound, so that one ahead of the stored offset shows.
	Count, OffsetSum int64
	// LastCell is the highest offset in the upsert table, or -1, and BadCells
	// its rows that no record could have left.
	LastCell, BadCells int64
	// Entries and Balance are the totals of the whole ledger.
	Entries, Balance int64
	// Applied and Rejected are the counts in kafka_offsets.
	Applied, Rejected int64
}

// One statement sees one instant. A window overlaps the one before, also after
// a failover has moved the offset back.
const snapshotSQL = `
	SELECT o.partition, since, o."offset", records.*, cells.*, ledger.*, o.applied, o.rejected
	FROM kafka_offsets o,
		LATERAL (SELECT least(coalesce(($1::bigint[])[o.partition + 1], 0), o."offset") - 100) w(since),
		LATERAL (SELECT count(*), coalesce(sum(at), 0)::bigint FROM (
			SELECT kafka_offset FROM events WHERE kafka_partition = o.partition AND kafka_offset >= since
			UNION ALL
			SELECT d."offset" FROM kafka_dead_letters d
			WHERE (d.consumer_group, d.topic, d.partition) = (o.consumer_group, o.topic, o.partition) AND d."offset" >= since
		) stored(at)) records,
		LATERAL (SELECT coalesce(max(kafka_offset), -1), count(*) FILTER (WHERE amount <> ` + workload.AmountSQL + `)
			FROM cells WHERE kafka_partition = o.partition) cells,
		(SELECT coalesce(sum(entries), 0)::bigint, coalesce(sum(balance), 0)::bigint FROM ledger) ledger
	ORDER BY o.partition`

// Next takes the snapshot that follows s, which may be nil. It costs as much as
// the records since s, however large the tables are.
func (s Snapshot) Next(ctx context.Context, db Querier) (Snapshot, error) {
	var stored []int64
	for _, w := range s {
		stored = append(stored, w.Stored)
	}
	rows, _ := db.Query(ctx, snapshotSQL, stored)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Window])
}

// Records returns how many records kafka_offsets had counted.
func (s Snapshot) Records() (total int64) {
	for _, w := range s {
		total += w.Applied + w.Rejected
	}
	return total
}

func (c *check) checkSnapshot(snapshot Snapshot) {
	c.Snapshots++
	var applied int64
	for _, got := range snapshot {
		applied += got.Applied
	}
	for _, got := range snapshot {
		log := c.logs[got.Partition]
		passed := log[:search(log, got.Stored)]
		want := Window{Partition: got.Partition, From: got.From, Stored: got.Stored, LastCell: -1, Entries: 2 * applied}
		want.Applied, want.Rejected = int64(len(passed))-got.Rejected, got.Rejected
		for _, e := range passed[search(passed, got.From):] {
			want.Count++
			want.OffsetSum += e.offset
		}
		for _, e := range slices.Backward(passed) {
			if !e.Bad() {
				want.LastCell = e.offset
				break
			}
		}
		if got != want {
			c.note(OutOfStep, "snapshot %d has %+v, want %+v", c.Snapshots, got, want)
			return
		}
	}
}

// search returns how many entries lie below an offset.
func search(log []entry, offset int64) int {
	i, _ := slices.BinarySearchFunc(log, offset, func(e entry, offset int64) int { return cmp.Compare(e.offset, offset) })
	return i
}
