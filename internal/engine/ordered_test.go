package engine

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
)

// The answer would come to a round that has no sequencer.
func TestARoundThatHasFailedAsksForNoEnds(t *testing.T) {
	markers, rows := offsets.Partition{Topic: "markers"}, offsets.Partition{Topic: "rows"}
	pipeline := &session.Pipeline{
		Kafka: &source.Config{TransactionTopic: markers.Topic}, Batch: session.Batch{MaxRecords: 10, MaxBytes: 1 << 20},
	}
	opened := pipeline.OpenStore()
	defer opened.Close()
	w := newWorker(&service{
		Session: opened, monitor: newMonitor(0), catalog: catalog.New(opened.Store, nil), log: slog.New(slog.DiscardHandler),
	})
	w.now, w.reading = time.Now(), t.Context()
	w.assign(order{partitions: []offsets.Partition{markers, rows}})
	for _, m := range w.members {
		m.Granted(offsetstore.Claim{}, false)
		m.Checked(1)
	}
	// A row without a key waits for the logs' ends, while the transaction topic has failed.
	keyless := stage.Stamp{Role: stage.Snapshot, Keyless: true}
	w.queue.pieces = []*piece{
		{member: w.members[markers], chunk: &stage.Chunk{Run: kafka.Run{Partition: markers}, Err: errors.New("no marker")}},
		{member: w.members[rows], chunk: &stage.Chunk{Run: kafka.RunOf(record.Record{Topic: rows.Topic}), Stamps: []stage.Stamp{keyless}}},
	}
	w.joinMembers()
	w.now = w.now.Add(stalledAfter)
	w.commitInOrder()
	if held := w.members[markers].Status().Hold != nil; !held || w.steps != 0 {
		t.Errorf("held: %t, with %d steps under way", held, w.steps)
	}
}
