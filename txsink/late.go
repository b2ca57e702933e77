package txsink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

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
