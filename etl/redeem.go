package etl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/catalog"
	"github.com/lockstep/lockstep/txsink/deadletter"
	"github.com/lockstep/lockstep/txsink/table"
)

// RetryOptions are those of [Pipeline.RetryDeadLetters].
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

// RetryDeadLetters applies dead letters in offset order, each in the transaction
// that removes it. It works beside a running service. One that fails again stays,
// with its new reason. A failure that is no record's fault ends the call, and the
// report has what was done before it.
func (p *Pipeline) RetryDeadLetters(ctx context.Context, filter deadletter.Filter, options RetryOptions) (RetryReport, error) {
	report := RetryReport{Left: []deadletter.Summary{}}
	if options.Value != nil && len(filter.IDs) != 1 {
		return report, setupError{errors.New("a corrected value is for one dead letter; give its id, and no other")}
	}
	ids, err := p.pickLetters(ctx, filter)
	if err != nil || len(ids) == 0 {
		return report, err
	}
	s, err := p.open()
	if err != nil {
		return report, err
	}
	defer s.close()
	lacksCode, err := s.checkGroupIsOurs(ctx)
	if err != nil {
		return report, err
	}
	if lacksCode {
		return report, setupError{fmt.Errorf("group %s runs a Go transform or hook, which a retry from here would leave out; call Pipeline.RetryDeadLetters in the program that has it", p.config.Group)}
	}
	r := &redeemer{
		session: s, RetryOptions: options, report: &report, letters: deadletter.New(s.store), writer: s.sink.NewWriter(),
		mapper: s.program.NewMapper(s.formats), tables: txsink.Tables{Catalog: catalog.New(s.store, s.config.Tables)},
	}
	for _, id := range ids {
		if err := r.settle(ctx, id); err != nil {
			return report, fmt.Errorf("retrying dead letter %d: %w", id, err)
		}
	}
	return report, nil
}

// A redeemer retries one dead letter after another.
type redeemer struct {
	*session
	RetryOptions
	report  *RetryReport
	letters deadletter.Table
	mapper  *transform.Mapper
	tables  txsink.Tables
	writer  *txsink.Writer
	batch   txsink.Batch
}

// settle retries one dead letter, and counts the outcome.
func (r *redeemer) settle(ctx context.Context, id int64) error {
	letter, err := r.letters.Get(ctx, id)
	var applied bool
	if err == nil {
		applied, err = r.persist(ctx, letter)
	}
	switch reject, isReject := errors.AsType[*record.Reject](err); {
	case err == nil && applied:
		r.report.Applied++
	case err == nil:
		r.report.Skipped++
	case errors.Is(err, txsink.ErrNoLetter):
		r.report.Gone++
	case errors.Is(err, errUnsafe), errors.Is(err, txsink.ErrAhead):
		r.report.Refused++
		r.leave(letter.Summary, letter.Code, err.Error())
	case isReject:
		r.report.Failed++
		r.leave(letter.Summary, reject.Code, reject.Detail)
		// The stored reason is about the stored value.
		if r.Value == nil {
			return r.letters.Restate(ctx, id, reject)
		}
	default:
		return err
	}
	return nil
}

func (r *redeemer) leave(letter deadletter.Summary, code, reason string) {
	if letter.Code, letter.Reason = code, reason; len(r.report.Left) < maxLeft {
		r.report.Left = append(r.report.Left, letter)
	}
}

// persist outlasts a changed table and short failures. Trying again is safe
// even if a commit's outcome is unknown, since the dead letter went with it.
func (r *redeemer) persist(ctx context.Context, letter *deadletter.Letter) (applied bool, err error) {
	var pause backoff
	for range letterAttempts {
		if applied, err = r.apply(ctx, letter); ctx.Err() != nil || !passing(err) && !errors.Is(err, txsink.ErrStale) {
			break
		}
		r.tables.Forget()
		time.Sleep(pause.next())
	}
	return applied, err
}

func (r *redeemer) apply(ctx context.Context, letter *deadletter.Letter) (applied bool, err error) {
	if !r.config.Kafka.Wants(letter.Topic, letter.Number) {
		return false, fmt.Errorf("%w: this configuration does not read its partition; use the one that did", errUnsafe)
	}
	rec := letter.Record()
	if r.Value != nil {
		rec.Value = r.Value
	}
	var claim offsets.Claim
	claim.RejectThrough = -1
	claim.Partition, claim.TopicID = letter.Partition, letter.TopicID
	r.batch.Reset()
	r.tables.Span = r.batch.Open(txsink.NewCursor(claim, txsink.Tolerance{}), rec.Offset)
	rows, err := r.mapRecord(ctx, r.mapper, rec, &r.tables)
	reject, isReject := errors.AsType[*record.Reject](err)
	if err != nil && !isReject {
		return false, err
	}
	if i := slices.IndexFunc(rows, overwrites); i >= 0 && !r.OverwriteNewer {
		return false, fmt.Errorf("%w: it could overwrite what a later record wrote to %s; add --overwrite-newer if that is right", errUnsafe, rows[i].Target.Table.Name)
	}
	r.batch.Add(r.tables.Span, rec, rows, reject)
	return r.writer.Redeem(ctx, &r.batch, letter.ID)
}

// overwrites reports whether a row that comes late could undo a later one. A
// version is no guard against a delete, which need not have one.
func overwrites(row table.Row) bool {
	spec := row.Target.Spec
	return row.Op != table.Write || spec.Mode.Idempotent() && spec.Version == "" ||
		slices.Contains(slices.Collect(maps.Values(spec.Aggregate)), table.Last)
}
