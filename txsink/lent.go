package txsink

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/plan"
)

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
