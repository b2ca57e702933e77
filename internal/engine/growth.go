package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

// errGrown has a batch read again, since it may have passed a cut that was not known.
var errGrown = fmt.Errorf("a topic has gained partitions, which is as if %w", txsink.ErrStale)

// growths knows the cuts of the topics whose order matters. Goroutines may share it.
type growths struct {
	mu     sync.Mutex
	topics map[string]growth
}

// A growth is what is known of how one topic has grown.
type growth struct {
	kafka.Topic
	// ordered says that the order of its records matters.
	ordered bool
	// had is how many partitions it had when it was seen to be empty.
	had int32
	// firsts are the times of the partitions' first records, up to the last partition that has one.
	firsts []int64
	cuts   gate.Cuts
}

// unknown returns the partitions whose first record could still bring a cut. Only those are asked for, at each batch.
func (g *growth) unknown(name string) []offsets.Partition {
	if !g.ordered || int(g.Partitions) <= max(1, int(g.had), len(g.firsts)) {
		return nil
	}
	return numbered(name, g.Partitions)[len(g.firsts):]
}

// learn takes in the times of the first records of the unknown partitions.
func (g *growth) learn(name string, times map[offsets.Partition]int64) {
	firsts := slices.Clone(g.firsts)
	for _, p := range g.unknown(name) {
		if first, has := times[p]; has {
			firsts = append(append(firsts, slices.Repeat([]int64{gate.NoRecord}, int(p.Number)-len(firsts))...), first)
		}
	}
	if len(firsts) == 0 {
		g.had = g.Partitions
	}
	g.firsts, g.cuts = firsts, gate.FindCuts(firsts, int(g.had))
}

// prepareGates learns which topics are empty before anything is read, since such a topic needs no cut for the partitions that it has.
func (s *service) prepareGates(ctx context.Context) {
	s.growths.topics, s.deadlines.Wait = map[string]growth{}, *s.Policy.ForeignKeyWait
	_, _ = s.findCuts(ctx, s.topology.Load().Topics) // After a failure, each topic's first batch asks again.
}

// growthOf returns what was last learnt about a topic. described, if it is newer, takes the place of that.
func (s *service) growthOf(name string, described kafka.Topic) growth {
	s.growths.mu.Lock()
	defer s.growths.mu.Unlock()
	g, known := s.growths.topics[name]
	if !known || g.ID != described.ID {
		g = growth{ordered: s.hasGates() && s.NeedsOrder(name, s.targets)}
	}
	if described.Partitions > g.Partitions {
		g.Topic = described
	}
	s.growths.topics[name] = g
	return g
}

// findCuts returns the growth of those of some topics whose order matters. It holds for the records that are
// fetched already, unless a topic turns out to have more partitions.
func (s *service) findCuts(ctx context.Context, topics map[string]kafka.Topic) (map[string]growth, error) {
	found := map[string]growth{}
	var unknown []offsets.Partition
	for name, described := range topics {
		if g := s.growthOf(name, described); g.ordered {
			found[name], unknown = g, append(unknown, g.unknown(name)...)
		}
	}
	if len(unknown) == 0 {
		return found, nil
	}
	times, err := s.Cluster.FirstTimes(ctx, unknown)
	if err != nil {
		return nil, err
	}
	s.growths.mu.Lock()
	defer s.growths.mu.Unlock()
	for name, g := range found {
		if g.unknown(name) == nil {
			continue
		}
		g.learn(name, times)
		found[name] = g
		if s.growths.topics[name].Topic == g.Topic {
			s.growths.topics[name] = g
		}
	}
	return found, nil
}

// noteTopics takes in a description of some topics.
func (s *service) noteTopics(topology kafka.Topology) {
	for name, described := range topology.Topics {
		s.growthOf(name, described)
	}
}

// checkGrowth fails if a topic has since been seen with more partitions than its cuts were found for.
func (s *service) checkGrowth(assumed map[string]growth) error {
	s.growths.mu.Lock()
	defer s.growths.mu.Unlock()
	for name, g := range assumed {
		if s.growths.topics[name].Partitions > g.Partitions {
			return errGrown
		}
	}
	return nil
}

func numbered(topic string, count int32) (partitions []offsets.Partition) {
	for number := range count {
		partitions = append(partitions, offsets.Partition{Topic: topic, Number: number})
	}
	return partitions
}
