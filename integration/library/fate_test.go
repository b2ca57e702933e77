package library

import (
	"context"
	"testing"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/record"
)

func acceptAll(context.Context, etl.Tx, []record.Record) error { return nil }

func TestAHookDoesNotChangeTheFateOfADroppedRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.config.Tables[0].Where, r.config.Hook = "value.n == 2", acceptAll
	r.config.Batch.MaxRecords = 1
	r.send(1, 3)
	must(t, r.drain())
	r.DB.Expect(`SELECT applied, skipped FROM kafka_offsets`, "1|2")
}

func TestAHookAloneAppliesInAPreviewToo(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.config.Tables, r.config.Hook = nil, acceptAll
	pipeline, err := etl.New(r.pool, r.config)
	must(t, err)
	previews, err := pipeline.Preview(t.Context(), []record.Record{{Topic: r.topic.Name, Value: []byte(`{}`)}})
	must(t, err)
	if previews[0].Fate != etl.WouldApply {
		t.Errorf("it would be %s: %s", previews[0].Fate, previews[0].Reason)
	}
}
