package etl

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

// surveyInterval is how soon an idle partition notices that its row has
// changed, and a standby that one is free.
const surveyInterval = 900 * time.Millisecond

func names(partitions []*partition) []offsets.Partition {
	return list.Map(partitions, func(p *partition) offsets.Partition { return p.Partition })
}

// survey finds the partitions that should be claimed again. Those with records
// in hand are left to their commit's guard.
func (w *worker) survey(ctx context.Context) {
	var quiet []*partition
	for _, p := range w.partitions {
		if p.pending == 0 && p.phase != Claiming && p.phase != leaving {
			quiet = append(quiet, p)
		}
	}
	if len(quiet) == 0 {
		return
	}
	glances, err := w.store.Survey(ctx, w.sink.Owner, names(quiet))
	if err != nil {
		if !passing(err) {
			// The claim says what is wrong.
			for _, p := range quiet {
				w.retry(p, 0)
			}
			return
		}
		w.fail(quiet[:1], "reading the stored offsets", err)
		return
	}
	rows := make(map[offsets.Partition]offsets.Glance, len(glances))
	for _, glance := range glances {
		rows[glance.Partition] = glance
	}
	topology := w.topology.Load()
	for _, p := range quiet {
		switch row, exists := rows[p.Partition]; {
		case !exists:
		case p.phase == Standby && !row.Free && !row.Ours:
			w.monitor.setPosition(p.Partition, &offsets.State{Position: offsets.Position{Offset: row.Offset}}, offsets.Counts{})
			continue
		case p.phase != Standby && row.Ours && row.Offset == p.next && topology.CheckIdentity(p.cursor.Position) == nil:
			continue
		}
		w.retry(p, 0)
	}
}

// claim takes the partitions that it may, and returns those that can be read
// from their stored offsets.
func (w *worker) claim(ctx context.Context, partitions []*partition) []*partition {
	if len(partitions) == 0 {
		return nil
	}
	// Kafka is asked first: an instance that cannot read must displace no one.
	topology, err := w.cluster.Describe(ctx, list.Map(partitions, func(p *partition) string { return p.Topic }))
	var claims []offsets.Claim
	if err == nil {
		err = w.store.CheckWhole(ctx, slices.ContainsFunc(partitions, (*partition).lostItsRow))
	}
	if err == nil {
		claims, err = w.store.Claim(ctx, w.sink.Owner, list.Map(partitions, func(p *partition) offsets.Request {
			return offsets.Request{Partition: p.Partition, Force: p.force}
		}))
	}
	if err == nil && len(claims) < len(partitions) {
		partitions, err = w.keepThoseWithRows(ctx, partitions)
	}
	if blocked, ok := errors.AsType[*offsets.BlockedError](err); ok {
		partitions = slices.DeleteFunc(partitions, func(p *partition) bool { return !slices.Contains(blocked.Partitions, p.Partition) })
	}
	if err != nil {
		w.fail(partitions, "claiming partitions", err)
		return nil
	}
	claimed := w.accept(partitions, claims)

	askedAt := time.Now()
	bounds, unanswered := w.cluster.Bounds(ctx, slices.DeleteFunc(names(claimed), func(p offsets.Partition) bool { return !topology.Has(p) }), false)
	w.monitor.setBounds(bounds)
	w.catchUps.setEnds(bounds, askedAt)
	var readable, unreachable []*partition
	for _, p := range claimed {
		log, answered := bounds[p.Partition]
		if !answered && topology.Has(p.Partition) {
			unreachable = append(unreachable, p)
		} else if err := w.check(ctx, p, topology, log); err != nil {
			w.fail([]*partition{p}, "checking a position", err)
		} else if p.next < p.until {
			readable = append(readable, p)
		} else {
			w.enter(p, Finished)
		}
	}
	w.fail(unreachable, "asking Kafka for offsets", unanswered)
	return readable
}

// keepThoseWithRows holds the partitions whose rows have gone, and returns the others.
func (w *worker) keepThoseWithRows(ctx context.Context, partitions []*partition) (kept []*partition, err error) {
	rows, err := w.store.Survey(ctx, w.sink.Owner, names(partitions))
	if err != nil || len(rows) == len(partitions) {
		return partitions, err
	}
	var gone []*partition
	for _, p := range partitions {
		if slices.ContainsFunc(rows, func(row offsets.Glance) bool { return row.Partition == p.Partition }) {
			kept = append(kept, p)
		} else {
			gone = append(gone, p)
		}
	}
	if err := w.reseed(ctx, names(gone)); err != nil {
		return partitions, err
	}
	w.fail(gone, "claiming partitions", errRowGone)
	return kept, nil
}

var errRowGone = errors.New("its row of kafka_offsets is gone, so nothing tells which records the tables have; " +
	"finish the restore, or say where to go on with `lockstep offsets set`")

func (p *partition) lostItsRow() bool { return p.hold != nil && p.hold.Reason == string(MissingOffset) }

// accept gives each claimed partition a cursor at its row, and stands by for the rest.
func (w *worker) accept(partitions []*partition, claims []offsets.Claim) (claimed []*partition) {
	rows := make(map[offsets.Partition]offsets.Claim, len(claims))
	for _, claim := range claims {
		rows[claim.Partition] = claim
	}
	taken, displaced := 0, 0
	for _, p := range partitions {
		claim, granted := rows[p.Partition]
		if !granted {
			if p.cursor != nil || p.force != offsets.DisplaceNone {
				displaced++
			}
			p.cursor, p.hold, p.force = nil, nil, offsets.DisplaceNone
			w.enter(p, Standby)
			continue
		}
		if claim.Owner != w.sink.Owner {
			// What others have counted is not ours; a commit of ours whose reply was lost is.
			p.counted = claim.Counts
			taken++
		} else if p.cursor == nil {
			p.counted = claim.Counts
		}
		if p.cursor != nil && claim.Offset < p.cursor.Offset {
			w.log.Warn("the stored offset has moved back; reading from there", "partition", p.String(), "from", p.cursor.Offset, "to", claim.Offset)
		}
		p.cursor, p.force = txsink.NewCursor(claim, p.tolerance), offsets.DisplaceNone
		p.next, p.epoch, p.gapsSafeUntil = claim.Offset, claim.LeaderEpoch, time.Time{}
		w.noteProgress(p)
		claimed = append(claimed, p)
	}
	if taken > 0 {
		w.monitor.metrics.takeovers.Add(float64(taken))
		w.log.Info("claimed", "partitions", taken)
	}
	if displaced > 0 {
		w.log.Info("standing by: another instance has the partitions", "partitions", displaced)
	}
	return claimed
}

// check finds out whether Kafka still has the log that the cursor is in, and
// steps over a loss if that is allowed.
func (w *worker) check(ctx context.Context, p *partition, topology kafka.Topology, bounds kafka.Bounds) error {
	row := &p.cursor.State
	probe := p.probe || row.HoldReason == string(DataLoss)
	err := w.cluster.Check(ctx, topology, bounds, row.Position, probe)
	if err == nil && probe {
		err = w.checkDeletes(ctx, topology, row.Position)
	}
	if loss, _ := errors.AsType[*kafka.Loss](err); w.mayPass(loss, row) {
		if err := w.store.SkipGap(ctx, w.sink.Owner, row.Offset, *loss.Resume, loss.Cause); err != nil {
			return err
		}
		if err := w.acceptGaps(ctx, p.Partition); err != nil {
			return err
		}
		w.log.Warn("going on past lost data", "partition", p.String(), "cause", loss.Cause, "offset", loss.Resume.Offset)
		// The client remembers the old log's leader epochs, and would wait for them.
		w.restartReading()
		row.Position, row.HoldReason, p.next, p.epoch, err = *loss.Resume, "", loss.Resume.Offset, offsets.NoEpoch, nil
		w.noteProgress(p)
	}
	if err == nil {
		if p.probe = false; p.hold != nil && (!recursUntilPassed(p.hold.Reason) || p.next >= bounds.High) {
			w.endHold(p)
		}
	}
	// A hold that an earlier run left in the row is cleared by the next commit, if there is one to come.
	p.holdUnsaved = p.holdUnsaved || p.hold != nil && p.hold.Detail != row.HoldDetail ||
		p.hold == nil && row.HoldReason != "" && (!recursUntilPassed(row.HoldReason) || p.next >= bounds.High)
	return err
}
