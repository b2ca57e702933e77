package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

// A claim is the request for one partition, and what came of it. With no row and no failure, another instance has it.
type claim struct {
	offsetstore.Request
	// probe has it try a fetch. lostItsRow has it wait for the end of any restore.
	probe, lostItsRow bool

	// row is as it was read under its lock, or moved past a loss, if it was granted.
	row        *offsetstore.Claim
	passedLoss bool
	logEnd     int64
	failed     bool
	// hold is nil if the failure is passing.
	hold *hold.Error
}

var errRowGone = hold.Errorf(hold.MissingOffset, "its row of kafka_offsets is gone, so nothing tells which records the tables have; "+
	"finish the restore, or say where to go on with `lockstep offsets set`")

// claim takes the rows that it may, and checks that Kafka can be read from them.
func (s *service) claim(ctx context.Context, claims []*claim) {
	if !s.mayClaim(ctx, claims) {
		return
	}
	// Kafka is asked first: an instance that cannot read must displace no one.
	topology, err := s.Cluster.Describe(ctx, list.Map(claims, func(c *claim) string { return c.Topic }))
	if err == nil {
		err = s.Store.CheckWhole(ctx, slices.ContainsFunc(claims, func(c *claim) bool { return c.lostItsRow }))
	}
	var rows []offsetstore.Claim
	if err == nil {
		rows, err = s.Store.Claim(ctx, s.Sink.Owner, list.Map(claims, func(c *claim) offsetstore.Request { return c.Request }))
	}
	if err != nil {
		s.fail("claiming partitions", err, claims...)
		return
	}
	byName := list.By(rows, offsetstore.Claim.TopicPartition)
	var granted, denied []*claim
	for _, c := range claims {
		c.row = byName[c.Partition]
		if c.row != nil {
			granted = append(granted, c)
		} else {
			denied = append(denied, c)
		}
	}
	s.failRowless(ctx, topology, denied)
	if len(granted) == 0 {
		return
	}
	if err := s.Store.ClaimCoverage(ctx, s.Sink.Owner, partitionsOf(granted), s.feeds.Of); err != nil {
		s.fail("noting which tables are written", err, granted...)
		return
	}
	s.checkLogs(ctx, topology, granted)
}

// fail gives some claims one failure. Of those that a locked row has kept waiting, only its own is held.
func (s *service) fail(activity string, err error, claims ...*claim) {
	if len(claims) == 0 {
		return
	}
	cause := s.blame(activity, claims[0].Partition, err)
	blocked, isBlocked := errors.AsType[*offsetstore.BlockedError](err)
	for _, c := range claims {
		c.failed = true
		if !isBlocked || slices.Contains(blocked.Partitions, c.Partition) {
			c.hold = cause
		}
	}
}

// failRowless fails the denied claims that have no row. One that the database has never heard of gets a row for its next
// claim: Kafka's group may assign a new partition before we find it, and the database may have gone back in time.
func (s *service) failRowless(ctx context.Context, topology kafka.Topology, denied []*claim) {
	if len(denied) == 0 {
		return
	}
	rows, err := s.Store.Glance(ctx, s.Sink.Owner, partitionsOf(denied))
	if err != nil {
		s.fail("claiming partitions", err, denied...)
		return
	}
	found := list.By(rows, offsetstore.Glance.TopicPartition)
	rowless := list.Filter(denied, func(c *claim) bool { return found[c.Partition] == nil })
	if len(rowless) == 0 {
		return
	}
	unheard, err := s.Store.NeverStarted(ctx, partitionsOf(rowless))
	if err == nil {
		err = s.seedLater(ctx, topology, unheard)
	}
	s.fail("claiming partitions", cmp.Or[error](err, errRowGone), rowless...)
	for _, c := range rowless {
		if err == nil && slices.Contains(unheard, c.Partition) {
			c.hold = nil
		}
	}
}

func partitionsOf(claims []*claim) []offsets.Partition {
	return list.Map(claims, (*claim).TopicPartition)
}

func (s *service) checkLogs(ctx context.Context, topology kafka.Topology, granted []*claim) {
	logs, unanswered := s.measure(ctx, list.Filter(partitionsOf(granted), topology.Has), false)
	var unreachable []*claim
	for _, c := range granted {
		log, answered := logs[c.Partition]
		if !answered && topology.Has(c.Partition) {
			unreachable = append(unreachable, c)
		} else if err := s.checkLog(ctx, c, topology, log); err != nil {
			s.fail("checking a position", err, c)
		}
	}
	s.fail("asking Kafka for offsets", unanswered, unreachable...)
}

// checkLog finds out whether Kafka still has the log that a row is in, and steps over a loss if that is allowed.
func (s *service) checkLog(ctx context.Context, c *claim, topology kafka.Topology, log kafka.Bounds) error {
	row := &c.row.State
	c.logEnd = log.High
	s.CatchUps.SetStored(c.Partition, row.Offset)
	probe := c.probe || row.HoldReason == string(hold.DataLoss)
	err := s.Cluster.Check(ctx, topology, log, row.Position, probe)
	if err == nil && probe {
		err = s.CheckDeletes(ctx, topology, row.Position)
	}
	loss, _ := errors.AsType[*kafka.Loss](err)
	if !s.MayPass(loss, row) {
		return err
	}
	if err := s.Store.SkipGap(ctx, s.Sink.Owner, row.Offset, *loss.Resume, loss.Cause); err != nil {
		return err
	}
	s.log.Warn("going on past lost data", "partition", c.String(), "cause", loss.Cause, "offset", loss.Resume.Offset)
	row.Position, row.HoldReason, c.passedLoss = *loss.Resume, "", true
	return s.AcceptGaps(ctx, c.Partition)
}

// measure asks where some logs begin and end, and tells those who follow that.
func (s *service) measure(ctx context.Context, partitions []offsets.Partition, stable bool) (map[offsets.Partition]kafka.Bounds, error) {
	askedAt := time.Now()
	logs, err := s.Cluster.Bounds(ctx, partitions, stable)
	s.monitor.setBounds(logs)
	s.CatchUps.SetEnds(logs, askedAt)
	return logs, err
}
