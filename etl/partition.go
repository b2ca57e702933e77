package etl

import (
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink"
)

// Phase is what an instance is doing about a partition.
type Phase string

// The phases.
const (
	// Claiming is a partition whose row must be read, under its lock, before anything else.
	Claiming Phase = "claiming"
	// Reading is a partition whose records are being fetched.
	Reading Phase = "reading"
	// Throttled is a partition that has used up max_rate_per_partition for now.
	Throttled Phase = "throttled"
	// Finished is a partition that has been read to [Config.Until].
	Finished Phase = "finished"
	// Standby is a partition that another instance owns.
	Standby Phase = "standby"
	// leaving is a partition that was revoked, and is released once its records are written.
	leaving Phase = "leaving"
)

// The reasons for a hold that the pipeline adds to those of [txsink.Reason].
const (
	// DataLoss is a position that Kafka's log no longer has.
	DataLoss txsink.Reason = "data_loss"
	// OtherCluster is a position in another Kafka cluster.
	OtherCluster txsink.Reason = "other_cluster"
	// Unreadable is a batch of records that is corrupt in Kafka.
	Unreadable txsink.Reason = "unreadable"
	// Locked is a row of kafka_offsets that someone else's transaction locks.
	Locked txsink.Reason = "locked"
	// MissingOffset is a row of kafka_offsets that has gone, as during a restore.
	MissingOffset txsink.Reason = "missing_offset"
	// Setup is a table, a setting or a transform that does not fit the records.
	Setup txsink.Reason = "setup"
)

// A partition is a worker's state of one. Only the worker's loop touches it.
type partition struct {
	offsets.Partition
	phase Phase
	// force lasts for one claim, so that instances never fight.
	force offsets.Force
	// cursor is nil while the partition is not ours. While pending > 0 it is the writer's.
	cursor    *txsink.Cursor
	tolerance txsink.Tolerance
	// stored and counted are the row's offset and counts as last published.
	stored  int64
	counted offsets.Counts
	// pending counts its spans that are not yet written.
	pending int
	// span is its part of the open batch, or nil.
	span *txsink.Span
	// next is the next offset to read, epoch that of the record before, and until where reading ends.
	next, until int64
	epoch       int32

	wakeAt time.Time
	pause  backoff
	hold   *HoldStatus
	// heldAt is the stored offset at which the hold began.
	heldAt int64
	// holdUnsaved is set while the row does not show hold.
	holdUnsaved bool
	// probe makes the next claim try a fetch, since one has failed.
	probe bool
	// gapsSafeUntil is the time up to which offsets without records can be passed unexamined.
	gapsSafeUntil time.Time

	tokens   float64
	filledAt time.Time
}

// admit takes one record's worth from a bucket that holds a second's.
func (p *partition) admit(rate float64, now time.Time) bool {
	p.tokens, p.filledAt = min(p.tokens+rate*now.Sub(p.filledAt).Seconds(), max(rate, 1)), now
	if p.tokens < 1 {
		// Fetching again costs, so wait for half a bucket.
		p.wakeAt = now.Add(time.Duration((max(rate/2, 1) - p.tokens) / rate * float64(time.Second)))
		return false
	}
	p.tokens--
	return true
}

// asHold sorts a failure that is not passing by its reason, and adds the remedy for lost data.
func (p *partition) asHold(err error) *txsink.Hold {
	if hold, ok := errors.AsType[*txsink.Hold](err); ok {
		return hold
	}
	loss, isLoss := errors.AsType[*kafka.Loss](err)
	_, isBlocked := errors.AsType[*offsets.BlockedError](err)
	reason := Setup
	switch {
	case isLoss && loss.Resume != nil:
		remedy := "restore the topic, or"
		if loss.Remedy != "" {
			remedy = loss.Remedy + "; then"
		}
		reason, err = DataLoss, fmt.Errorf("%w; %s go on at offset %d with `lockstep resolve --topic %s --partition %d --accept-loss --execute`",
			err, remedy, loss.Resume.Offset, p.Topic, p.Number)
	case isLoss:
		reason, err = DataLoss, fmt.Errorf("%w; restore the topic, or take it out of the configuration", err)
	case errors.Is(err, errRowGone), errors.Is(err, offsets.ErrRestoring):
		reason = MissingOffset
	case isBlocked:
		reason = Locked
	case errors.Is(err, kafka.ErrOtherCluster):
		reason = OtherCluster
	case errors.Is(err, kafka.ErrUnreadable):
		reason = Unreadable
	}
	return &txsink.Hold{Reason: reason, Err: err}
}

// recursUntilPassed reports whether a hold's cause shows only when its record is tried.
func recursUntilPassed(reason string) bool {
	switch txsink.Reason(reason) {
	case DataLoss, OtherCluster, Unreadable, Locked, MissingOffset:
		return false
	}
	return true
}
