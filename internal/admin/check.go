package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/transform/format"
)

// Verdict is how one part of a check ended.
type Verdict string

const (
	CheckPassed Verdict = "ok"
	// CheckWarned is something to know of that does not keep a run from working.
	CheckWarned Verdict = "warning"
	CheckFailed Verdict = "failed"
	// CheckSkipped is a part that needs another which failed.
	CheckSkipped Verdict = "skipped"
)

// A Finding is the result of one part of a check. It never quotes a record.
type Finding struct {
	Subject string
	Verdict Verdict
	// Summary says what was found if the part passed, or why it was skipped.
	Summary string
	// Err joins the faults of a failure or a warning, each with its remedy. That
	// of a failure matches [session.ErrSetup], unless a server did not answer.
	Err error
}

// A warning is a fault that does not fail its part of the check.
type warning struct{ error }

// Unwrap lets a warning about a setting get its line.
func (w warning) Unwrap() error { return w.error }

// A checker is one run of [Admin.Check]: its findings, and what its parts
// have learnt for the later ones.
type checker struct {
	operation
	findings []Finding

	targets    []*relation.Target
	stored     []offsets.State
	topology   kafka.Topology
	partitions []offsets.Partition
	// start has the offsets of a first start.
	start nextOffsets
	// storeRead is set once stored is known, even if a privilege is missing.
	storeRead bool
	// version is that of Lockstep's tables, or 0.
	version int
	// bound is set if every table fits its entry.
	bound bool
}

// Check tries everything that Run needs, and a few records. It goes on after a
// fault as far as it can, and changes nothing in Postgres or in Kafka.
func (a *Admin) Check(ctx context.Context) ([]Finding, error) {
	s, err := a.open()
	if err != nil {
		return nil, err
	}
	defer s.Close()
	c := &checker{operation: s}
	// Side by side, since a server that does not answer takes seconds.
	var kafkaErr error
	var discovery sync.WaitGroup
	discovery.Go(func() { c.topology, c.partitions, kafkaErr = s.Cluster.Discover(ctx, s.RelayTopic) })
	database := c.try(ctx, "postgres", true, c.connection)
	c.try(ctx, "own tables", database, c.ownTables)
	c.try(ctx, "tables", database, c.targetTables)
	if len(c.Rollups) > 0 {
		c.try(ctx, "roll-ups", c.bound, c.rollups)
	}
	c.try(ctx, "group", c.storeRead && c.bound, c.group)
	discovery.Wait()
	kafka := c.try(ctx, "kafka", true, func(context.Context) (string, error) { return strings.Join(s.Kafka.Brokers, ", "), kafkaErr })
	c.try(ctx, "topics", kafka, c.topics)
	if s.Format.Envelope == format.Debezium || s.Replica {
		c.try(ctx, "order", kafka && c.bound, c.order)
	}
	c.try(ctx, "positions", kafka && c.storeRead, c.positions)
	registry := !c.usesRegistry() || c.try(ctx, "registry", true, c.registry)
	c.try(ctx, "records", kafka && registry, c.records)
	return c.findings, ctx.Err()
}

// try runs one part if it is possible, and reports whether it did not fail.
func (c *checker) try(ctx context.Context, subject string, possible bool, part func(context.Context) (summary string, err error)) bool {
	if !possible {
		c.findings = append(c.findings, Finding{Subject: subject, Verdict: CheckSkipped, Summary: "needs a fault above mended first"})
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	summary, err := part(ctx)
	finding := Finding{Subject: subject, Verdict: CheckFailed, Err: err}
	fails := func(fault error) bool { _, warns := errors.AsType[warning](fault); return !warns }
	switch {
	case err == nil:
		finding.Verdict, finding.Summary = CheckPassed, summary
	case !slices.ContainsFunc(setting.Split(err), fails):
		finding.Verdict = CheckWarned
	case !session.Passing(err):
		finding.Err = errors.Join(list.Map(setting.Split(err), session.WrongSetup)...) // One by one, so that they can still be told apart.
	}
	c.findings = append(c.findings, finding)
	return finding.Verdict != CheckFailed
}

func (c *checker) group(ctx context.Context) (string, error) {
	if len(c.stored) == 0 {
		return c.Group + " is new", nil
	}
	return c.Group + " belongs to this pipeline", errors.Join(c.Store.CheckPipeline(ctx, c.Identity(c.targets)), c.gaps(ctx))
}

func (c *checker) topics(ctx context.Context) (string, error) {
	summary := english.Plural(len(c.topology.Topics), "topic", "") + " with " + english.Plural(len(c.partitions), "partition", "")
	if why := c.Unmatched(len(c.partitions)); why != "" {
		return summary, warning{errors.New(why)}
	}
	return summary, errors.Join(c.CheckTopics(c.topology, c.stored), c.checkCompactionIsVisible(ctx), c.checkRelayTopic(ctx))
}

func (c *checker) order(ctx context.Context) (string, error) {
	summary := "each partition's own"
	if c.Kafka.TransactionTopic != "" {
		summary = "that of the source's transactions"
	}
	return summary, c.CheckMirror(ctx, c.targets, c.partitions)
}

func (c *checker) checkCompactionIsVisible(ctx context.Context) error {
	var hidden []string
	for _, topic := range slices.Sorted(maps.Keys(c.topology.Topics)) {
		if !c.AppliesDeletes(topic) {
			continue
		}
		compaction, err := c.Cluster.Compaction(ctx, topic)
		if err != nil {
			return err
		}
		if compaction.Hidden {
			hidden = append(hidden, topic)
		}
	}
	if len(hidden) == 0 {
		return nil
	}
	return warning{fmt.Errorf("it is hidden whether Kafka compacts %s, so deletes that it removes unread would go unnoticed; "+
		"grant the client DescribeConfigs", strings.Join(hidden, ", "))}
}

// checkRelayTopic only warns, since dead letters wait in their table until the topic is there.
func (c *checker) checkRelayTopic(ctx context.Context) error {
	topic := c.RelayTopic
	if topic == "" {
		return nil
	}
	found, err := c.Cluster.Describe(ctx, []string{topic})
	if err == nil && !found.Has(offsets.Partition{Topic: topic}) {
		err = fmt.Errorf("%s has no topic %s; create it", c.Kafka, topic)
	}
	if err != nil {
		return warning{fmt.Errorf("dead letters cannot be relayed to errors.topic: %w", err)}
	}
	return nil
}
