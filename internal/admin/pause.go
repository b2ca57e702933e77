package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/offsets"
)

// SetPaused pauses or resumes some topics, or with none the whole group, and returns how many partitions that is.
// Once a pause has returned, no instance commits a record of them.
func (a Console) SetPaused(ctx context.Context, topics []string, paused bool) (int64, error) {
	if len(topics) > 0 && a.pipeline.Kafka.TransactionTopic != "" {
		return 0, errors.New("source transactions span the topics, which therefore go together; leave out --topic")
	}
	s := a.openStore()
	defer s.Close()
	states, err := readStored(ctx, s, s.Store.States)
	if err != nil {
		return 0, err
	}
	if len(states) == 0 {
		return 0, fmt.Errorf("group %s has never started, so it has no partitions yet; check -c and the file's group", a.pipeline.Group)
	}
	for _, topic := range topics {
		if !slices.ContainsFunc(states, func(row offsets.State) bool { return row.Topic == topic }) {
			return 0, fmt.Errorf("group %s has no topic %s; `lockstep status` lists those that it has", a.pipeline.Group, topic)
		}
	}
	return s.Store.SetPaused(ctx, topics, paused)
}
