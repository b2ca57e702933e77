package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

// inFlight is how long a producer's earlier records may take to reach other partitions after a truncate has reached its own.
const inFlight = 2 * time.Second

// A marker finds the marks of the waits that are judged together, and asks each question once.
type marker struct {
	*service
	rows map[offsets.Partition]offsetstore.GateRow
	// ends are those of the logs that have answered, and endsErr is the failure of any other.
	ends    map[offsets.Partition]int64
	endsErr error
	cuts    map[topicCut]map[offsets.Partition]int64
	menders map[gate.Constraint][]int64
}

type topicCut struct {
	topic  string
	millis int64
}

func (s *service) newMarker(rows map[offsets.Partition]offsetstore.GateRow) *marker {
	return &marker{service: s, rows: rows, cuts: map[topicCut]map[offsets.Partition]int64{}, menders: map[gate.Constraint][]int64{}}
}

// locate sets the marks of a wait that has none, or whose deadline has just passed. Its error may be a [hold.Error].
func (m *marker) locate(ctx context.Context, h *hearing) (err error) {
	var located map[offsets.Partition]int64
	switch wait := &h.wait; {
	case wait.Located && (wait.Due || m.deadlines.Passed(h.Partition, time.Now()) <= wait.Offset):
		return nil
	case wait.Kind == gate.Growth:
		located, err = m.locateCut(ctx, topicCut{h.Topic, wait.Millis})
	case wait.Kind == gate.Parent:
		located, err = m.locateParents(ctx, h)
	case max(h.waited, time.Since(time.UnixMilli(wait.Millis))) < inFlight:
		return nil
	default:
		located, err = m.locateTruncate(ctx, h)
	}
	if err != nil {
		return err
	}
	h.wait.Marks, h.wait.Located = nil, true
	h.wait.Due = h.wait.Kind != gate.Parent || h.wait.Offset < h.wait.SharedBelow
	for _, p := range slices.SortedFunc(maps.Keys(located), offsets.Partition.Compare) {
		// A truncate sends a partition back to its mark, which must not come before the truncate.
		if end := m.endOf(p); h.wait.Kind != gate.Truncate {
			located[p] = min(located[p], end)
		} else if max(end, m.rows[p].Offset) < located[p] {
			h.wait.Located = false
			return hold.Errorf(hold.Setup, "it truncates a table, and --until ends %s before it; run to a later position", p)
		}
		if p != h.Partition {
			h.wait.Marks = append(h.wait.Marks, gate.Mark{Partition: p, Offset: located[p]})
		}
	}
	return nil
}

// partitionsOf returns those of a topic that this run reads, or that another instance has read, and so may read on.
func (m *marker) partitionsOf(topic string) []offsets.Partition {
	count := m.growthOf(topic, m.topology.Load().Topics[topic]).Partitions
	return slices.DeleteFunc(numbered(topic, count), func(p offsets.Partition) bool {
		if !m.Kafka.Wants(p.Topic, p.Number) && m.Replay == nil {
			_, stored := m.rows[p]
			return !stored
		}
		_, found := m.until[p]
		return !found && !m.Until.IsZero()
	})
}

// partitionsRead leaves out those of a stopped instance. An orphan is no silent loss, so it does not wait for them.
func (m *marker) partitionsRead(topic string) []offsets.Partition {
	return slices.DeleteFunc(m.partitionsOf(topic), func(p offsets.Partition) bool { return m.rows[p].Unread })
}

func (m *marker) locateCut(ctx context.Context, cut topicCut) (located map[offsets.Partition]int64, err error) {
	if m.cuts[cut] == nil {
		if located, err = m.Cluster.OffsetsAt(ctx, m.partitionsOf(cut.topic), cut.millis); err == nil {
			m.cuts[cut] = located
		}
	}
	return m.cuts[cut], err
}

func (m *marker) locateTruncate(ctx context.Context, h *hearing) (map[offsets.Partition]int64, error) {
	topology, err := m.Cluster.Describe(ctx, []string{h.Topic})
	if err != nil {
		return nil, err
	}
	m.noteTopics(topology)
	others := slices.DeleteFunc(m.partitionsOf(h.Topic), func(p offsets.Partition) bool { return p == h.Partition })
	return m.LocateTruncate(ctx, topology.Position(h.Partition, h.wait.Offset), others)
}

// locateParents returns the ends of the partitions that could mend a refusal.
// They are asked for again at the deadline, and then cover all that was sent in time.
func (m *marker) locateParents(ctx context.Context, h *hearing) (map[offsets.Partition]int64, error) {
	if m.ends == nil {
		m.askEnds(ctx)
	}
	if _, answered := m.ends[h.Partition]; !answered {
		return nil, cmp.Or(m.endsErr, fmt.Errorf("the brokers do not list %s", h.Partition))
	}
	h.wait.SharedBelow = m.deadlines.Passed(h.Partition, time.Now())
	mayMend, err := m.mendingTopics(ctx, h)
	if err != nil {
		return nil, err
	}
	located := map[offsets.Partition]int64{}
	for topic := range m.topology.Load().Topics {
		if !mayMend(topic) {
			continue
		}
		for _, p := range m.partitionsRead(topic) {
			end, answered := m.ends[p]
			if !answered && m.endsErr != nil {
				return nil, m.endsErr
			}
			located[p] = end
		}
	}
	return located, nil
}

func (m *marker) mendingTopics(ctx context.Context, h *hearing) (mayMend func(topic string) bool, err error) {
	key := h.wait.Constraint
	if key == nil {
		return func(topic string) bool { return topic == h.Topic }, nil
	}
	relations, asked := m.menders[*key]
	if !asked {
		if relations, err = m.Menders(ctx, *key); err != nil {
			return nil, err
		}
		m.menders[*key] = relations
	}
	return func(topic string) bool { return len(relations) == 0 || m.MayWrite(topic, m.targets, relations) }, nil
}

// askEnds also starts the deadline of every record that is in Kafka now.
func (m *marker) askEnds(ctx context.Context) {
	var partitions []offsets.Partition
	for topic := range m.topology.Load().Topics {
		partitions = append(partitions, m.partitionsRead(topic)...)
	}
	m.ends, m.endsErr = m.Cluster.Ends(ctx, partitions)
	if len(m.ends) > 0 {
		m.deadlines.Note(m.ends, time.Now())
	}
}
