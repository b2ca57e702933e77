package txsink_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/txsink/table"
)

var (
	errSkipped = errors.New("skipped")
	errMissing = errors.New("missing")
)

// applyRowByRow is the reference: a transaction for each record, a plain
// statement for each row. It returns the offsets of the records that failed.
func (s *scenario) applyRowByRow(t *testing.T, db *postgres.DB) (rejected []string) {
	for offset, record := range s.records {
		err := pgx.BeginFunc(t.Context(), db.Pool, func(tx pgx.Tx) error {
			for _, entry := range s.entries {
				r := reference{t.Context(), tx, entry}
				if err := r.apply(record); err != nil {
					return err
				}
			}
			return nil
		})
		cause, isServers := errors.AsType[*pgconn.PgError](err)
		switch {
		case errors.Is(err, errSkipped) && s.mayAlsoBeSkipped(strconv.Itoa(offset)) && !s.isRepeat(t, db, record),
			errors.Is(err, errMissing), isServers && (strings.HasPrefix(cause.Code, "23") || cause.Code == "P0001"):
			rejected = append(rejected, strconv.Itoa(offset))
		case !errors.Is(err, errSkipped):
			must(t, err)
		}
	}
	return rejected
}

// isRepeat reports whether a row under skip_record conflicts with a stored one, and not just with another of its record.
func (s *scenario) isRepeat(t *testing.T, db *postgres.DB, record randomRecord) bool {
	return slices.ContainsFunc(s.entries, func(entry *randomEntry) bool {
		tx, err := db.Pool.Begin(t.Context())
		must(t, err)
		err = reference{t.Context(), tx, entry}.apply(record)
		must(t, tx.Rollback(t.Context()))
		return errors.Is(err, errSkipped)
	})
}

type reference struct {
	ctx context.Context
	tx  pgx.Tx
	*randomEntry
}

func (r reference) exec(format string, args ...any) error {
	_, err := r.tx.Exec(r.ctx, fmt.Sprintf(format, args...))
	return err
}

func (r reference) apply(record randomRecord) error {
	row := record.rows[r.randomEntry]
	switch {
	case record.tombstone > 0 && r.spec.OnDelete.Set != nil:
		return r.exec(`UPDATE %s SET a = 11 WHERE k = %d`, r.table.name, record.tombstone)
	case record.tombstone > 0 && r.spec.OnDelete.Action == table.DeleteRow:
		return r.exec(`DELETE FROM %s WHERE k = %d`, r.table.name, record.tombstone)
	case row == nil:
		return nil
	case r.spec.Mode == table.Insert:
		return r.insert(row)
	}
	var exists bool
	query := fmt.Sprintf(`SELECT EXISTS (SELECT FROM %s WHERE k = %s)`, r.table.name, row["k"])
	if err := r.tx.QueryRow(r.ctx, query, pgx.QueryExecModeSimpleProtocol).Scan(&exists); err != nil {
		return err
	}
	switch {
	case exists:
		return r.update(row)
	case r.spec.OnMissing == table.Reject:
		return errMissing
	case r.spec.OnMissing == table.Skip:
		return nil
	}
	return r.insert(row)
}

// given returns a column's literal. To a sum, a min or a max, NULL is nothing.
func (r reference) given(row randomRow, column string) (string, bool) {
	literal, given := row[column]
	function := r.spec.Aggregate[column]
	return literal, given && (literal != "null" || function == "" || function == table.Last)
}

func (r reference) insert(row randomRow) error {
	columns, literals := []string{"k"}, []string{row["k"]}
	for _, column := range valueColumns {
		if literal, given := r.given(row, column); given {
			columns, literals = append(columns, column), append(literals, literal)
		}
	}
	conflict := map[table.Action]string{table.Ignore: " ON CONFLICT DO NOTHING"}[r.spec.OnConflict]
	err := r.exec(`INSERT INTO %s (%s) VALUES (%s)%s`, r.table.name, strings.Join(columns, ", "), strings.Join(literals, ", "), conflict)
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == "23505" && r.spec.OnConflict == table.SkipRecord {
		return errSkipped
	}
	return err
}

func (r reference) update(row randomRow) error {
	folds := map[table.Function]string{
		table.Sum: "coalesce(%s, 0) + (%s)", table.Min: "least(%s, %s)", table.Max: "greatest(%s, %s)", table.Last: "%.0s%s",
	}
	var set []string
	for _, column := range valueColumns {
		literal, given := r.given(row, column)
		switch function := r.spec.Aggregate[column]; {
		case given && function != "":
			set = append(set, column+" = "+fmt.Sprintf(folds[function], column, literal))
		case r.spec.Mode == table.Aggregate:
		case given:
			set = append(set, column+" = "+literal)
		case r.spec.Absent == table.UseDefault, r.spec.OnDelete.Set[column] != "":
			set = append(set, column+" = DEFAULT")
		}
	}
	if set == nil {
		return nil
	}
	newer := "true"
	if version, given := row["ver"]; r.spec.Version != "" && given {
		newer = "(ver IS NULL OR ver <= " + version + ")"
	} else if r.spec.Version != "" {
		newer = "ver IS NULL"
	}
	return r.exec(`UPDATE %s SET %s WHERE k = %s AND %s`, r.table.name, strings.Join(set, ", "), row["k"], newer)
}
