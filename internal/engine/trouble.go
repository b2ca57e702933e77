package engine

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/record"
)

// troubleLasts is the least time that a failure shows if no one will say when it is over. Retries come more often.
const troubleLasts = 3 * partition.LongestPause

// troubles are the failures that are being retried, by activity.
type troubles map[string]trouble

type trouble struct {
	text string
	// ofDatabase tells Postgres's failures from those of Kafka, the registry and transforms.
	ofDatabase bool
	// open is set if it lasts until its activity succeeds.
	open      bool
	since, at time.Time
	// committed is the instance's count of records when it last happened.
	committed int64
}

func isDatabases(err error) bool {
	return pg.Code(err) != "" || pg.Passing(err) && !errors.Is(err, record.ErrPassing) && !errors.Is(err, kafka.ErrRefused)
}

func (t troubles) note(activity string, err error, open bool, committed int64, now time.Time) {
	next := trouble{err.Error(), isDatabases(err), open, now, now, committed}
	if last, found := t[activity]; found && (last.open || now.Sub(last.at) < time.Minute) {
		next.since = last.since
	}
	t[activity] = next
}

// expire forgets the failures that have not come again. A try can be slow, so they stay while records wait and none is committed.
func (t troubles) expire(committed int64, waiting bool, now time.Time) {
	maps.DeleteFunc(t, func(_ string, one trouble) bool {
		return !one.open && now.Sub(one.at) >= troubleLasts && (!waiting || committed != one.committed)
	})
}

// of returns the one failure that stands for those of the database, or for the others. It has no text if there are none.
// An open one comes first, and always the same, so that an outage keeps its words.
func (t troubles) of(database bool) (chosen trouble) {
	var since time.Time
	for _, activity := range slices.Sorted(maps.Keys(t)) {
		one := t[activity]
		if one.ofDatabase != database {
			continue
		}
		if !chosen.open && (one.open || one.at.After(chosen.at)) {
			chosen = one
		}
		if since.IsZero() || one.since.Before(since) {
			since = one.since
		}
	}
	chosen.since = since
	return chosen
}
