package txsink

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/panics"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/record"
)

// A Hook runs inside each transaction, after the rows are written. It gets the
// transaction's records, in order, without those that were rejected. What it
// does through tx commits with their offsets, exactly once; anything else that
// it does may be repeated. Several workers call it at once.
//
// An error from [record.Rejectf] blames a record: the hook is called with fewer
// and fewer, and the one that fails alone becomes a dead letter. An error from
// [record.Retry], a lost connection or a deadlock has the records tried again.
// Any other error, or a panic, holds the partition of the record that causes it.
type Hook func(ctx context.Context, tx Tx, records []record.Record) error

// A cursor WITH HOLD is run when its transaction commits. This one fails, so no
// commit can succeed while it is open.
const (
	forbidCommit = `DECLARE lockstep_hook CURSOR WITH HOLD FOR SELECT ('a hook must not commit' || left(random()::text, 0))::int`
	allowCommit  = `CLOSE lockstep_hook`
)

func (w *Writer) runHook(ctx context.Context, tx pgx.Tx, a *attempt) error {
	if w.Hook == nil || a.rows != nil {
		return nil
	}
	records := make([]record.Record, 0, a.end-a.start)
	for i := a.start; i < a.end; i++ {
		if e := &w.entries[i]; w.canFail(e) {
			records = append(records, e.record())
		}
	}
	if len(records) == 0 {
		return nil
	}
	conn := tx.Conn().PgConn()
	if err := conn.Exec(ctx, forbidCommit).Close(); err != nil {
		return err
	}
	lent := &lentTx{tx: tx}
	err := w.callHook(ctx, lent, records)
	switch reject, isReject := errors.AsType[*record.Reject](err); {
	case conn.IsClosed():
		return record.Retry(fmt.Errorf("the connection was lost in the hook: %w", pg.Redact(err)))
	case lent.refused || conn.TxStatus() == 'I':
		err = errors.New("it tried to end the transaction, which only Lockstep may")
	case isReject:
		return &refusal{reject: reject}
	case !errors.Is(err, record.ErrPassing) && pg.Code(err) == pg.Canceled:
		return tooSlow(err, "a statement of the hook")
	case errors.Is(err, record.ErrPassing), pg.Code(err) != "" && pg.Passing(err):
		return err
	case err == nil && conn.TxStatus() == 'E':
		err = errors.New("a statement of its own failed, and it returned no error")
	case err == nil:
		if err = conn.Exec(ctx, allowCommit).Close(); err == nil || pg.Passing(err) {
			return err
		}
	}
	// Only its text goes on, so that nothing takes its cause for one of Lockstep's own.
	return &refusal{hold: hold.Errorf(hold.Hook, "the hook failed: %s", pg.Redact(err).Error()), particular: true}
}

func (w *Writer) callHook(ctx context.Context, tx Tx, records []record.Record) (err error) {
	defer panics.Catch(&err, "it")
	return w.Hook(ctx, tx, records)
}

// Tx is a transaction that its user cannot end: a COMMIT or a ROLLBACK sent through it fails.
type Tx interface {
	Exec(ctx context.Context, sql string, arguments ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults
	CopyFrom(ctx context.Context, tableName pgx.Identifier, columnNames []string, rowSrc pgx.CopyFromSource) (int64, error)
}

// lentTx hides pgx.Tx's other methods.
type lentTx struct {
	tx pgx.Tx
	// refused is set once its user has tried to roll back.
	refused bool
}

// within hands pgx a dead context for SQL that rolls back, and for any once the
// transaction has ended: a statement after that would commit by itself.
func (l *lentTx) within(ctx context.Context, sql ...string) context.Context {
	if l.refused = l.refused || slices.ContainsFunc(sql, rollsBack); !l.refused && l.tx.Conn().PgConn().TxStatus() != 'I' {
		return ctx
	}
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

var rollback = regexp.MustCompile(`^(?i)(?:abort|rollback)\b(?:\s+(?:work|transaction))?(\s+to\b)?`)

// rollsBack reports whether a statement of sql rolls back further than to a savepoint.
func rollsBack(sql string) bool {
	// Splitting is slow, and most SQL has neither word.
	if lower := strings.ToLower(sql); !strings.Contains(lower, "rollback") && !strings.Contains(lower, "abort") {
		return false
	}
	return slices.ContainsFunc(plan.Split(sql), func(statement string) bool {
		match := rollback.FindStringSubmatch(statement)
		return match != nil && match[1] == ""
	})
}

func (l *lentTx) Exec(ctx context.Context, sql string, arguments ...any) (pgconn.CommandTag, error) {
	return l.tx.Exec(l.within(ctx, sql), sql, arguments...)
}

func (l *lentTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return l.tx.Query(l.within(ctx, sql), sql, args...)
}

func (l *lentTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return l.tx.QueryRow(l.within(ctx, sql), sql, args...)
}

func (l *lentTx) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	sql := list.Map(b.QueuedQueries, func(query *pgx.QueuedQuery) string { return query.SQL })
	return l.tx.SendBatch(l.within(ctx, sql...), b)
}

func (l *lentTx) CopyFrom(ctx context.Context, tableName pgx.Identifier, columnNames []string, rowSrc pgx.CopyFromSource) (int64, error) {
	return l.tx.CopyFrom(l.within(ctx), tableName, columnNames, rowSrc)
}
