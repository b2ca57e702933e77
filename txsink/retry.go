package txsink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/deadletter"
	"github.com/lockstep/lockstep/txsink/table"
)

// ErrAhead says that a dead letter's record lies at or past the stored offset.
var ErrAhead = errors.New("its partition will read it again, so it would be applied twice; let the pipeline pass it first")

// ErrNoLetter says that a dead letter is gone: someone else has retried or discarded it.
var ErrNoLetter = errors.New("the dead letter is no longer there")

// Retry writes a chunk of one record, removes its dead letter, and counts the record under the fate that it
// returns, all in one transaction. If the record fails again, the error is a [record.Reject], and the
// dead letter stays. Without overwrite, one that could undo a later record gets [ErrOverwrites].
func (w *Writer) Retry(ctx context.Context, chunk *stage.Chunk, letter *deadletter.Letter, overwrite bool) (stage.Fate, error) {
	guard := func(statements *pgx.Batch) {
		fate := offsets.Counts{Skipped: 1}
		if w.entries[0].fate == stage.Applied {
			fate = offsets.Counts{Applied: 1}
		}
		// The row's lock also keeps a move from passing back over the record meanwhile.
		statements.Queue(w.Store.SQL(`
			UPDATE {schema}.kafka_offsets SET applied = applied + $6, skipped = skipped + $7, rejected = greatest(rejected - 1, 0)
			WHERE (consumer_group, topic, partition) = ($1, $2, $3) AND ("offset" > $4 OR topic_id <> $5 AND '' NOT IN (topic_id, $5))`),
			w.Store.Group, chunk.Topic, chunk.Number, chunk.From, letter.TopicID, fate.Applied, fate.Skipped).Exec(orElse(ErrAhead))
		// The trigger refuse_old_retry knows an older binary by another wording of this.
		statements.Queue(w.Store.SQL(`DELETE FROM {schema}.kafka_dead_letters WHERE (consumer_group, id) = ($1, $2)`),
			w.Store.Group, letter.ID).Exec(orElse(ErrNoLetter))
	}
	approve := func(ctx context.Context, tx pgx.Tx) error {
		if overwrite || !w.canFail(&w.entries[0]) {
			return nil
		}
		return refuseOverwrites(ctx, tx, w.entries[0].rows())
	}
	return w.writeOne(ctx, chunk, guard, approve, func(context.Context, pgx.Tx) error { return nil })
}

// orElse fails a statement with err if it finds no row.
func orElse(err error) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return err
		}
		return nil
	}
}

var errTried = errors.New("only tried")

// Try writes a chunk of one record, checks its constraints, rolls back, and returns the record's fate.
// The error is a [record.Reject] if it is bad. As after any rollback, sequences keep what was drawn from them.
func (w *Writer) Try(ctx context.Context, chunk *stage.Chunk) (stage.Fate, error) {
	fate, err := w.writeOne(ctx, chunk, nil, nil, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET CONSTRAINTS ALL IMMEDIATE`); err != nil {
			return blame(err, nil)
		}
		return errTried
	})
	if errors.Is(err, errTried) {
		return fate, nil
	}
	return fate, err
}

func (w *Writer) writeOne(
	ctx context.Context, chunk *stage.Chunk, guard func(*pgx.Batch), approve, finish func(context.Context, pgx.Tx) error,
) (stage.Fate, error) {
	var cursor Cursor
	cursor.Partition, cursor.Offset, cursor.RejectThrough = chunk.Partition, chunk.From, -1
	w.load(Batch{[]*stage.Chunk{chunk}, map[offsets.Partition]Cursor{chunk.Partition: cursor}})
	defer w.unload()
	w.checking = plan.AtCommit
	for s := w.spans[0]; s.err == nil; {
		e := &w.entries[0]
		if e.fate == stage.Rejected {
			return e.fate, &record.Reject{Code: e.reject().Code, Detail: shortened(e.reject().Detail), Place: e.reject().Place}
		}
		err := w.transact(ctx, &attempt{end: 1, spans: w.spans, targets: s.targets, approve: approve}, guard, finish)
		if refused, ok := errors.AsType[*refusal](err); ok && w.canFail(e) {
			if err := w.settle(ctx, e, refused); err != nil {
				return e.fate, err
			}
		} else if !errors.Is(err, errSpansStopped) {
			return e.fate, err
		}
	}
	return 0, w.spans[0].err
}

// ErrOverwrites matches the error for a retried record that could undo a later one.
var ErrOverwrites = errors.New("it could overwrite what a later record did")

var changesRows = regexp.MustCompile(`(?i)\b(update|delete|merge)\b`)

// refuseOverwrites fails unless rows that come late leave the work of later records alone.
func refuseOverwrites(ctx context.Context, tx pgx.Tx, rows []relation.Row) error {
	for _, row := range rows {
		risk, err := riskOf(ctx, tx, row)
		if err != nil {
			return err
		}
		if risk != "" {
			return fmt.Errorf("%w to %s, as %s; compare the two, and add --overwrite-newer if that is right",
				ErrOverwrites, row.Target.Table.Name, risk)
		}
	}
	return nil
}

// riskOf says why a late row could undo a later one, or returns "".
func riskOf(ctx context.Context, tx pgx.Tx, row relation.Row) (string, error) {
	target, spec := row.Target, row.Target.Spec
	switch {
	case row.Op != relation.Write:
		return "it removes rows", nil
	case spec.Mode.Idempotent() && (target.Version < 0 || relation.Split(nil, row.Cells)[target.Version].State() != relation.Present):
		return "it has no version", nil
	case spec.Mode.Idempotent():
		return versionRisk(ctx, tx, row)
	case slices.Contains(slices.Collect(maps.Values(spec.Aggregate)), table.Last):
		return "a column keeps the last value", nil
	case changesRows.MatchString(spec.SQL):
		return "its statements change stored rows", nil
	case spec.OnTruncate == table.TruncateRows:
		return "the table may have been truncated since", nil
	}
	return "", nil
}

// versionRisk covers what a version does not: a tie goes to whichever comes
// last, and a delete need not have a version or leave one behind.
func versionRisk(ctx context.Context, tx pgx.Tx, row relation.Row) (string, error) {
	const binary = 1
	sql, types, params := plan.CompareVersion(row)
	result := tx.Conn().PgConn().ExecParams(ctx, sql, params, types, []int16{binary}, nil).Read()
	if result.Err != nil {
		return "", blame(result.Err, nil)
	}
	spec := row.Target.Spec
	removes := spec.OnDelete.Action != table.Ignore || spec.OnTruncate == table.TruncateRows
	if len(result.Rows) == 0 && spec.Mode == table.Upsert && removes {
		return "its row is not there, and may have been deleted", nil
	}
	for _, stored := range result.Rows {
		switch order := string(stored[0]); {
		case order == "0":
			return "the stored row has the same version", nil
		case order == "1" && len(spec.OnDelete.Set) > 0:
			return "the stored row may have been marked as deleted since", nil
		}
	}
	return "", nil
}
