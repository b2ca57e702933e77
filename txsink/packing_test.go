package txsink

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

func TestABatchGivesBackWhatItTook(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	someBytes := func() []byte {
		sizes := []int{-1, 0, 1, 200, 200, 5000, chunkSize / 8, chunkSize, chunkSize + 1}
		if size := sizes[random.IntN(1+random.IntN(len(sizes)))]; size >= 0 {
			return bytes.Repeat([]byte{byte(random.Uint32())}, size)
		}
		return nil
	}
	targets := []*relation.Target{{Version: 0}, {Version: 1}, {Version: 2}, {Version: 3}}
	cursor := &Cursor{}
	cursor.Partition = offsets.Partition{Topic: "t", Number: 3}

	var batch Batch
	var took, gave []record.Record
	for range 5 {
		batch.Reset()
		span := batch.Open(cursor, 0)
		rows := make([][]relation.Row, 300)
		for n := range rows {
			rec := record.Record{Topic: "t", Partition: 3, Offset: int64(n), LeaderEpoch: int32(n), Key: someBytes(), Value: someBytes()}
			for range random.IntN(3) {
				rec.Timestamp = time.UnixMilli(random.Int64())
				rec.Headers = append(rec.Headers, record.Header{Key: string(someBytes()), Value: someBytes()})
				rows[n] = append(rows[n], relation.Row{
					Target: targets[random.IntN(len(targets))], Op: relation.Op(n % 4), Whole: n%3 == 0,
					Cells: append([]byte{}, someBytes()...), Move: string(someBytes()),
				})
			}
			batch.Add(span, &rec, rows[n], nil)
			took = append(took, rec)
		}
		for n := range rows {
			e := &batch.entries[n]
			if got, _ := batch.packed.rows(nil, e.place); !reflect.DeepEqual(got, rows[n]) {
				t.Fatalf("record %d has other rows than were added", n)
			}
			gave = append(gave, batch.record(e))
		}
	}
	// Compared last, since a hook may keep its records while the batch is used again.
	for n := range took {
		if !reflect.DeepEqual(gave[n], took[n]) {
			t.Fatalf("record %d came back changed", n)
		}
	}
}
