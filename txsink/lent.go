package txsink

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/plan"
)

// Tx is a [pgx.Tx] that only Lockstep ends: Commit and Rollback fail, as methods or as SQL, and the
// partition holds. Begin makes a savepoint, which its user does end.
type Tx = pgx.Tx

var errEndsTx = errors.New("it tried to end the transaction, which only Lockstep may")

type lentTx struct {
	tx pgx.Tx
	// refused is set once its user has tried to end the transaction. Its savepoints share it.
	refused   *bool
	savepoint bool
}

func (l *lentTx) Begin(ctx context.Context) (pgx.Tx, error) {
	nested, err := l.tx.Begin(l.within(ctx))
	if err != nil {
		return nil, err
	}
	return &lentTx{tx: nested, refused: l.refused, savepoint: true}, nil
}

func (l *lentTx) Commit(ctx context.Context) error   { return l.end(ctx, l.tx.Commit) }
func (l *lentTx) Rollback(ctx context.Context) error { return l.end(ctx, l.tx.Rollback) }

func (l *lentTx) end(ctx context.Context, end func(context.Context) error) error {
	if l.savepoint {
		return end(ctx)
	}
	*l.refused = true
	return errEndsTx
}

func (l *lentTx) Conn() *pgx.Conn                { return l.tx.Conn() }
func (l *lentTx) LargeObjects() pgx.LargeObjects { return l.tx.LargeObjects() }

func (l *lentTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	return l.tx.Prepare(l.within(ctx, sql), name, sql)
}

// within hands pgx a dead context for SQL that rolls back, and for any once the
// transaction has ended: a statement after that would commit by itself.
func (l *lentTx) within(ctx context.Context, sql ...string) context.Context {
	*l.refused = *l.refused || slices.ContainsFunc(sql, rollsBack)
	if !*l.refused && l.tx.Conn().PgConn().TxStatus() != 'I' {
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

// described has pgx ask for the parameters' types where an argument needs that, which a pool that suits
// PgBouncer does not do by itself. Within a transaction it is safe there too.
func (l *lentTx) described(args []any) []any {
	if !slices.ContainsFunc(args, l.needsType) || l.Conn().Config().DefaultQueryExecMode != pgx.QueryExecModeExec {
		return args
	}
	return append([]any{pgx.QueryExecModeDescribeExec}, args...)
}

func (l *lentTx) needsType(arg any) bool {
	switch arg := arg.(type) {
	case nil, pgx.QueryExecMode:
		return false
	case []byte: // It may be JSON.
		return true
	case pgx.NamedArgs:
		return slices.ContainsFunc(slices.Collect(maps.Values(arg)), l.needsType)
	}
	return l.Conn().TypeMap().PlanEncode(0, pgx.TextFormatCode, arg) == nil
}

func (l *lentTx) Exec(ctx context.Context, sql string, arguments ...any) (pgconn.CommandTag, error) {
	return l.tx.Exec(l.within(ctx, sql), sql, l.described(arguments)...)
}

func (l *lentTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return l.tx.Query(l.within(ctx, sql), sql, l.described(args)...)
}

func (l *lentTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return l.tx.QueryRow(l.within(ctx, sql), sql, l.described(args)...)
}

func (l *lentTx) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	sql := list.Map(b.QueuedQueries, func(query *pgx.QueuedQuery) string { return query.SQL })
	return l.tx.SendBatch(l.within(ctx, sql...), b)
}

func (l *lentTx) CopyFrom(ctx context.Context, tableName pgx.Identifier, columnNames []string, rowSrc pgx.CopyFromSource) (int64, error) {
	return l.tx.CopyFrom(l.within(ctx), tableName, columnNames, rowSrc)
}
