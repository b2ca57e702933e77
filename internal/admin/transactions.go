package admin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/lockstep/lockstep/internal/sequence"
)

// Transactions says whether readers see only states that the source had.
type Transactions struct {
	// SnapshotLanded is set from when they do.
	SnapshotLanded bool `json:"snapshot_landed"`
	// IncrementalSnapshot is the time of the last row that one has brought, or nil. While one runs, they do not.
	IncrementalSnapshot *time.Time `json:"incremental_snapshot"`
	// SourceTime is that of the last transaction, or nil.
	SourceTime *time.Time `json:"source_time"`
}

// transactions returns nil if there is no transaction topic.
func (s operation) transactions(ctx context.Context) (*Transactions, error) {
	if s.Kafka.TransactionTopic == "" {
		return nil, nil
	}
	stored, err := s.Store.Sequence(ctx, s.Kafka.TransactionTopic)
	var state sequence.State
	_ = json.Unmarshal(stored, &state) // There is none at first.
	at := func(millis int64) *time.Time {
		if millis == 0 {
			return nil
		}
		return new(time.UnixMilli(millis))
	}
	return &Transactions{state.Landed, at(state.IncrementalMillis), at(state.Millis)}, err
}
