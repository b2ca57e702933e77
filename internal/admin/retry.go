package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

type RetryOptions struct {
	// OverwriteNewer lets a record be applied where it could replace what a later one wrote.
	OverwriteNewer bool
	// Value, unless nil, is applied in place of the value of the only dead letter.
	Value []byte
}

// A RetryReport counts dead letters by what became of them.
type RetryReport struct {
	// Applied and Skipped are removed. The pipeline now passes over the latter.
	Applied int `json:"applied"`
	Skipped int `json:"skipped"`
	// Gone were removed meanwhile, or by a commit whose reply was lost.
	Gone int `json:"gone"`
	// Failed were rejected again, and Refused were not safe to try. They stay.
	Failed  int `json:"failed"`
	Refused int `json:"refused"`
	// Left has the first of those that stay, each with the reason.
	Left []deadletter.Summary `json:"left"`
}

const (
	maxLeft = 20
	// letterAttempts is how often a passing failure may meet one dead letter.
	letterAttempts = 6
)

// errUnsafe matches the reasons not to try a dead letter.
var errUnsafe = errors.New("not tried")

var errNotKept = fmt.Errorf("%w: Kafka no longer has the record, and its rows need what the dead letter has redacted; "+
	"give the record's value with --value, or have it sent again", errUnsafe)

// RetryDeadLetters applies dead letters in offset order, each in the transaction
// that removes it. It works beside a running service. One that fails again stays,
// with its new reason. A failure that is no record's fault ends the call, and the
// report has what was done before it.
func (a *Admin) RetryDeadLetters(ctx context.Context, filter deadletter.Filter, options RetryOptions) (RetryReport, error) {
	report := RetryReport{Left: []deadletter.Summary{}}
	if options.Value != nil && len(filter.IDs) != 1 {
		return report, session.WrongSetup(errors.New("a corrected value is for one dead letter; give its id, and no other"))
	}
	// With nothing to retry, no Kafka client is made.
	stored := a.openStore()
	ids, err := stored.pickLetters(ctx, filter)
	stored.Close()
	if err != nil || len(ids) == 0 {
		return report, err
	}
	s, err := a.open()
	if err != nil {
		return report, err
	}
	defer s.Close()
	_, lacksCode, err := s.checkGroupIsOurs(ctx)
	if err != nil {
		return report, err
	}
	if lacksCode {
		return report, session.WrongSetup(fmt.Errorf("group %s runs a Go transform or hook, which a retry from here would leave out; "+
			"call Pipeline.RetryDeadLetters in the program that has it", a.pipeline.Group))
	}
	r := &retrier{
		operation: s, RetryOptions: options, report: &report, letters: letterstore.New(s.Store), writer: s.Sink.NewWriter(),
		catalog: catalog.New(s.Store, s.Tables),
	}
	r.stager = s.NewStager(r.catalog)
	r.mapper = r.stager.Mapper
	if r.restorer, err = s.Program.NewRestorer(s.Formats); err != nil {
		return report, err
	}
	r.lookup = s.Cluster.NewLookup()
	defer r.lookup.Close()
	for _, id := range ids {
		if err := r.retryOne(ctx, id); err != nil {
			return report, fmt.Errorf("retrying dead letter %d: %w", id, err)
		}
	}
	return report, nil
}

type retrier struct {
	operation
	RetryOptions
	report  *RetryReport
	letters letterstore.Table
	mapper  *mapping.Mapper
	// lookup and restorer are for redacted dead letters.
	lookup   *kafka.Lookup
	restorer *mapping.Restorer
	// restored is set if the restorer maps the record in hand.
	restored bool
	catalog  *catalog.Catalog
	stager   *stage.Stager
	writer   *txsink.Writer
}

func (r *retrier) retryOne(ctx context.Context, id int64) error {
	letter, err := r.letters.Get(ctx, id)
	var fate stage.Fate
	if err == nil {
		fate, err = r.applyWithRetries(ctx, letter)
	}
	switch reject := asReject(err); {
	case err == nil && fate == stage.Applied:
		r.report.Applied++
	case err == nil:
		r.report.Skipped++
	case errors.Is(err, txsink.ErrNoLetter):
		r.report.Gone++
	case errors.Is(err, errUnsafe), errors.Is(err, txsink.ErrAhead), errors.Is(err, txsink.ErrOverwrites):
		r.report.Refused++
		r.leave(letter.Summary, letter.Code, err.Error())
	case reject != nil:
		r.report.Failed++
		reason := reject.Detail
		if letter.Redacted || r.Redacts {
			reason = rejects.RedactedReason(reject, letter.Partition, letter.Offset)
		}
		if r.restored {
			// It can quote only what the dead letter shows, or the operator gave.
			r.leave(letter.Summary, reject.Code, reject.Detail)
		} else {
			r.leave(letter.Summary, reject.Code, reason)
		}
		// The stored reason is about the stored value.
		if r.Value == nil {
			return r.letters.Restate(ctx, id, reject, reason)
		}
	default:
		return err
	}
	return nil
}

func (r *retrier) leave(letter deadletter.Summary, code, reason string) {
	letter.Code, letter.Reason = code, reason
	if len(r.report.Left) < maxLeft {
		r.report.Left = append(r.report.Left, letter)
	}
}

// applyWithRetries outlasts a changed table and short failures. Trying again is safe
// even if a commit's outcome is unknown, since the dead letter went with it.
func (r *retrier) applyWithRetries(ctx context.Context, letter *deadletter.Letter) (fate stage.Fate, err error) {
	for failures := range letterAttempts {
		if fate, err = r.apply(ctx, letter); ctx.Err() != nil || !session.Passing(err) && !errors.Is(err, txsink.ErrStale) {
			break
		}
		r.catalog.Forget()
		time.Sleep(partition.Pause(failures + 1))
	}
	return fate, err
}

func (r *retrier) apply(ctx context.Context, letter *deadletter.Letter) (fate stage.Fate, err error) {
	if !r.Kafka.Wants(letter.Topic, letter.Number) {
		return 0, fmt.Errorf("%w: this configuration does not read its partition; use the one that did", errUnsafe)
	}
	rec, mapper, err := r.recordOf(ctx, letter)
	if err != nil {
		return 0, err
	}
	r.restored, r.stager.Mapper = mapper != r.mapper, mapper
	chunk := r.stager.StageOne(ctx, rec)
	if r.restored && r.restorer.Lacked(chunk.Result()) {
		if r.Value != nil {
			return 0, fmt.Errorf("%w: its rows need what the dead letter has redacted; put the original in the corrected value", errUnsafe)
		}
		return 0, errNotKept
	}
	how := offsetstore.Retry{Corrected: r.Value != nil, Overwrite: r.OverwriteNewer}
	if !r.Redacts && !letter.Redacted {
		how.Value = r.Value
	}
	fate, err = r.writer.Retry(ctx, chunk, letter, how)
	return fate, withoutPlace(err)
}

// recordOf returns the record to apply for a dead letter, and the mapper that reads it.
func (r *retrier) recordOf(ctx context.Context, letter *deadletter.Letter) (*record.Record, *mapping.Mapper, error) {
	rec, whole := letter.Record(), !letter.Redacted
	if letter.Redacted {
		at := offsets.Position{Partition: letter.Partition, Offset: letter.Offset, LeaderEpoch: letter.LeaderEpoch, TopicID: letter.TopicID}
		original, err := r.lookup.Record(ctx, at)
		if err != nil {
			return nil, nil, err
		}
		// Without topic ids, only the timestamp tells another topic of the same name.
		if original != nil && (rec.Timestamp.IsZero() || rec.Timestamp.Equal(original.Timestamp)) {
			rec, whole = original, true
		}
	}
	if r.Value != nil {
		rec.Value = r.Value
	}
	switch {
	case !letter.Redacted, whole && r.Value == nil:
		return rec, r.mapper, nil
	case !whole && r.RunsGoCode():
		return nil, nil, fmt.Errorf("%w: Kafka no longer has the record, and a Go transform or hook needs all of it; have it sent again",
			errUnsafe)
	}
	mapper, err := r.restorer.Restore(rec, letter.Kept, r.Value != nil)
	if errors.Is(err, mapping.ErrNotKept) {
		err = errNotKept
	}
	return rec, mapper, err
}
