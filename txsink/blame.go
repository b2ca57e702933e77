package txsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// ErrStale says that a table has changed since the records were mapped. They
// must be mapped again, with the catalog read anew.
var ErrStale = errors.New("a target table has changed")

// A refusal is a failure that some record may have caused.
type refusal struct {
	// Only one of reject and hold is set.
	reject *record.Reject
	hold   *hold.Error
	// cause is what Postgres said, for a reject.
	cause *pgconn.PgError
	// late, duplicate and racy qualify a reject: another partition may mend it,
	// on_conflict skips it, or it may not happen twice.
	late, duplicate, racy bool
	// constraint is the foreign key that a late reject broke.
	constraint *gate.Constraint
	// particular is set on a hold that other records need not meet.
	particular bool
	// slow is set if time ran out, and overdue if that was our own, which is too long to search by.
	slow    bool
	overdue error
	// first and last bound the suspects among the batch's records, if located.
	first, last int
	located     bool
}

func (r *refusal) Error() string {
	if r.hold != nil {
		return r.hold.Error()
	}
	return r.reject.Error()
}

// tooSlow returns the refusal of a statement that ran out of time, or nil for any other error.
// It must happen twice to a record alone, since a stall or a cancel looks the same.
func tooSlow(err error, what string) *refusal {
	r := &refusal{racy: true, particular: true, slow: true}
	switch {
	case pg.Code(err) == pg.Canceled:
		r.hold = hold.Errorf(hold.Database, "%s: %w; raise the role's statement_timeout, or mend the trigger or the lock that takes the time",
			what, pg.Redact(err))
	case errors.Is(err, context.DeadlineExceeded):
		r.hold, r.overdue = hold.Errorf(hold.Database, "%s does not end, and gets longer at each try; look for a slow trigger", what), err
	default:
		return nil
	}
	return r
}

// serverLimits are the source files in which 54000 says that the server has run
// out of something, such as multixacts, and not that a value is too large.
var serverLimits = []string{"multixact.c", "varsup.c", "xact.c", "async.c", "md.c", "bufmgr.c"}

// rejectCodes names the SQLSTATEs that are a record's fault; by class, the rest of 22 and 23.
var rejectCodes = map[string]string{
	"23502": "not_null_violation", pg.ForeignKeyViolation: "foreign_key_violation", pg.UniqueViolation: "unique_violation",
	pg.RestrictViolation: "foreign_key_violation",
	"23514":              "check_violation", "44000": "check_violation", pg.ExclusionViolation: "exclusion_violation",
	"54000": "too_large", "54001": "too_large", "P0001": "raised",
	"22": "invalid_value", "23": "constraint_violation",
	// A sequence has run out, or our encoding does not fit the column.
	"2200H": "", "22P03": "", "22P04": "",
}

// blame sorts the failure of a statement that carried records, or of the
// commit, for which step is nil.
func blame(err error, step *plan.Step) error {
	var target *relation.Target
	if step != nil {
		target = step.Target()
	}
	if target != nil {
		if slow := tooSlow(err, "writing "+target.Table.Name.String()); slow != nil {
			return slow
		}
		if pg.Code(err) == pg.LockTimeout {
			return &lockedError{target, err}
		}
	}
	cause, isServers := errors.AsType[*pgconn.PgError](err)
	if !isServers || pg.Passing(err) {
		return err
	}
	code, listed := rejectCodes[cause.Code]
	switch {
	case cause.Routine == "ExecFindPartition", cause.Position > 0:
		// A missing partition has the code of a failed CHECK; a position is in our SQL.
		code = ""
	case strings.HasPrefix(cause.Code, "54") && slices.Contains(serverLimits, cause.File):
		code = ""
	case cause.Code == pg.SyntaxError && step != nil && step.Casts && cause.InternalQuery == "":
		code = rejectCodes["22"] // Some types report bad input so.
	case !listed:
		code = rejectCodes[cause.Code[:2]]
	}
	if code == "" {
		return &refusal{hold: databaseHold(err, target), particular: cause.Routine == "ExecFindPartition" || cause.Routine == "exec_stmt_raise"}
	}

	r := &refusal{reject: &record.Reject{Code: code, Detail: strings.TrimSuffix(cause.Message+": "+cause.Detail, ": ")}}
	r.cause, r.late = cause, code == rejectCodes[pg.ForeignKeyViolation]
	if r.late {
		r.constraint = &gate.Constraint{Schema: cause.SchemaName, Table: cause.TableName, Name: cause.ConstraintName}
	}
	// A trigger's RAISE can put anything there.
	if cause.Routine != "exec_stmt_raise" {
		r.reject.Place = placeOf(cause)
	}
	if r.reject.Place == "" && target != nil {
		r.reject.Place = "table " + target.Table.Name.String()
	}
	if conflict := cause.Code == pg.UniqueViolation || cause.Code == pg.ExclusionViolation; conflict && target != nil {
		// A conflict inside a trigger is not the row's own.
		own := !strings.Contains(cause.Where, "\n") && cause.InternalQuery == ""
		r.duplicate, r.racy = own && target.Spec.OnConflict == table.SkipRecord, step.Racy
	}
	return r
}

// placeOf names what Postgres says that a row broke.
func placeOf(cause *pgconn.PgError) string {
	var parts []string
	for _, part := range [][2]string{{"table", cause.TableName}, {"column", cause.ColumnName}, {"constraint", cause.ConstraintName}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+sqlname.Spell(part[1]))
		}
	}
	return strings.Join(parts, ": ")
}

// databaseHold words a refusal that is the operator's, with the remedy where one is known.
func databaseHold(err error, target *relation.Target) *hold.Error {
	remedy := "the partition goes on by itself once that is mended"
	cause, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case cause == nil:
	case cause.Code == pg.InsufficientPrivilege:
		remedy = "`lockstep check` prints the GRANT that is missing"
	case cause.Routine == "ExecFindPartition":
		remedy = "create the table's partition for this row, or a DEFAULT one"
	case cause.Code == "53100":
		remedy = "free some space on the database's disk"
	case cause.Code == "53200" && (cause.File == "lock.c" || cause.File == "predicate.c"):
		remedy = "Postgres has no room for more locks, as each table partition takes some: raise max_locks_per_transaction, and restart it"
	case cause.File == "multixact.c" || cause.File == "varsup.c":
		remedy = "the database has run out of transaction or multixact ids: end its oldest transactions, and VACUUM it"
	}
	if target == nil {
		return hold.Errorf(hold.Database, "%w; %s", pg.Redact(err), remedy)
	}
	return hold.Errorf(hold.Database, "writing %s: %w; %s", target.Table.Name, pg.Redact(err), remedy)
}

// missingRow is the refusal of a row that needed a stored one.
func missingRow(step *plan.Step) *refusal {
	target := step.Target()
	place := "table " + target.Table.Name.String()
	if target.Keyless() {
		return &refusal{late: true, reject: &record.Reject{
			Code: "missing_row", Place: place,
			Detail: fmt.Sprintf("%s has no key, and no row that equals the one which the source removed", target.Table.Name),
		}}
	}
	if target.Spec.OnMissing == table.Reject && !step.Late {
		return &refusal{reject: &record.Reject{
			Code: "missing_row", Place: place,
			Detail: fmt.Sprintf("%s has no row with this key; on_missing: skip passes over such records", target.Table.Name),
		}}
	}
	return &refusal{late: step.Late, reject: &record.Reject{
		Code: relation.UnavailableValue, Place: place,
		Detail: fmt.Sprintf("the source left out an unchanged value, and %s has no row to take it from; set REPLICA IDENTITY FULL on the source table", target.Table.Name),
	}}
}

// A lockedError is a wait for a table, or for one of its rows, that was given up.
type lockedError struct {
	target *relation.Target
	error
}

func (e *lockedError) Unwrap() error { return e.error }

// holdForLock names whoever most likely locks a target.
func (w *Writer) holdForLock(ctx context.Context, target *relation.Target) *hold.Error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	holder := "another transaction locks " + target.Table.Name.String()
	// Without an answer, that is all there is to say.
	_ = w.Store.Pool.QueryRow(ctx, `
		SELECT format('backend %s (user %s, application "%s") %s %s on %s', l.pid, a.usename, a.application_name,
			CASE WHEN l.granted THEN 'holds' ELSE 'waits for' END, l.mode, l.relation::regclass)
		FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
		WHERE l.relation = ANY ($1::bigint[]::oid[]) AND l.mode <> 'AccessShareLock'
			AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		ORDER BY l.mode IN ('RowExclusiveLock', 'RowShareLock', 'ShareUpdateExclusiveLock'), NOT l.granted, a.xact_start LIMIT 1`,
		target.Table.Relations).Scan(&holder)
	return hold.Errorf(hold.TableLocked, "%s; the partition goes on once that transaction has ended", holder)
}
