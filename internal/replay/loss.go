package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
)

// lostOf says which of a table's records Kafka lacks, or returns "". Without the source's transactions, no table's order is known.
func (r *Replay) lostOf(t *copied) string {
	for _, topic := range slices.Sorted(maps.Keys(r.lost)) {
		if t.takes(topic) || slices.Contains(t.coverage.Topics, topic) || topic == r.live.Kafka.TransactionTopic {
			return r.lost[topic]
		}
	}
	return ""
}

// noteLosses notes the records that the logs' ends show to be gone.
func (r *Replay) noteLosses(topology kafka.Topology, logs map[offsets.Partition]kafka.Bounds) {
	for _, p := range r.pasts {
		log, isRead := logs[p.Partition]
		if why := p.loss(topology, log, isRead); why != "" {
			r.lost[p.Topic] = cmp.Or(r.lost[p.Topic], why)
		}
	}
}

// loss says which of the records that were read the log lacks, as far as its ends show.
func (p *past) loss(topology kafka.Topology, log kafka.Bounds, isRead bool) string {
	switch {
	case p.Total() == 0:
		return ""
	case !isRead:
		return fmt.Sprintf("the group has read %s, which is gone from Kafka or from this configuration", p.Partition)
	case p.LeftLog || topology.CheckIdentity(p.Position) != nil || p.Offset > log.High:
		return fmt.Sprintf("the group has read records of %s in a log that was since cut or replaced", p.Partition)
	case p.start < min(log.Low, p.furthest):
		return fmt.Sprintf("Kafka no longer has offsets %d to %d of %s", p.start, min(log.Low, p.furthest)-1, p.Partition)
	}
	return ""
}

// countRecords notes the topics of which Kafka has lost records that the group has read, and returns how many were replayed.
func (r *Replay) countRecords(ctx context.Context) (records int64, _ error) {
	// Retention may have overtaken the replay.
	if _, err := r.planLeg(ctx); err != nil {
		return 0, err
	}
	states, err := r.copy.Store.States(ctx)
	if err != nil {
		return 0, err
	}
	for _, state := range states {
		records += state.Total()
		p := r.pasts[state.Partition]
		if p == nil || r.lost[p.Topic] != "" || state.Total() >= min(p.Total(), p.Offset-p.start-width(p.skipped)) {
			continue
		}
		compaction, err := r.live.Cluster.Compaction(ctx, p.Topic)
		if err != nil {
			return 0, err
		}
		why := fmt.Sprintf("Kafka has only %d of the %d records that the group has counted in %s", state.Total(), p.Total(), p.Partition)
		switch {
		case compaction.Enabled || compaction.Hidden:
			r.lost[p.Topic] = why + ", as after compaction"
		case state.Total()+p.repeated+p.furthest-p.Offset >= p.Total():
			// Those that were read twice were counted twice.
		case r.changes:
			// The topic may have been compacted once, or else the table has too much. Only the first would make a rebuild lose rows.
			r.lost[p.Topic] = why
		default:
			r.miscounted = why
		}
	}
	if slices.ContainsFunc(r.tables, func(t *copied) bool { return t.wanted && !t.seeded && r.seeds(t) }) {
		return 0, errOutdated
	}
	return records, nil
}
