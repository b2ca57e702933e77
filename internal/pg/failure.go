// Package pg tells which of PostgreSQL's failures pass, and words them for a log.
package pg

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATEs that Lockstep tells apart.
const (
	RestrictViolation     = "23001"
	ForeignKeyViolation   = "23503"
	UniqueViolation       = "23505"
	ExclusionViolation    = "23P01"
	ReadOnly              = "25006"
	Deadlock              = "40P01"
	InsufficientPrivilege = "42501"
	SyntaxError           = "42601"
	UndefinedTable        = "42P01"
	UndefinedColumn       = "42703"
	UndefinedSchema       = "3F000"
	LockTimeout           = "55P03"
	Canceled              = "57014"
)

// Code returns the SQLSTATE of err, or "".
func Code(err error) string {
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cause.Code
	}
	return ""
}

// Passing reports whether err, which pgx returned, is of a kind that ends without
// anyone's help: a lost connection, a restart, a failover, a deadlock, a time-out.
func Passing(err error) bool {
	_, unreachable := errors.AsType[*pgconn.ConnectError](err)
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		const lacksResources = "53"
		return isPoolersOutage(cause) || unreachable && strings.HasPrefix(cause.Code, lacksResources) ||
			strings.HasPrefix(cause.Code, "08") && cause.Code != protocolViolation || strings.HasPrefix(cause.Code, "57P") ||
			slices.Contains([]string{"40001", Deadlock, "53300", LockTimeout, Canceled, "25P03", "25P04", ReadOnly}, cause.Code)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	// Not net.Error, which any file's error would match too.
	_, broken := errors.AsType[*net.OpError](err)
	return unreachable || broken || pgconn.Timeout(err) || slices.ContainsFunc(interruptions, func(e error) bool { return errors.Is(err, e) })
}

var interruptions = []error{pgconn.ErrConnClosed, context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF}

const (
	protocolViolation = "08P01"
	internalError     = "XX000"
)

// isPoolersOutage knows a pooler by the source file that only the server names.
// Supavisor has one code for being full and for a wrong login.
func isPoolersOutage(cause *pgconn.PgError) bool {
	wrongLogin := strings.Contains(cause.Message, "not found") || strings.Contains(cause.Message, "password")
	return cause.File == "" && (cause.Code == protocolViolation || cause.Code == internalError && !wrongLogin)
}

// Redact returns the failure of a statement that carried records in a form
// that may be logged: without a message that could quote them.
func Redact(err error) error {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	safe := *cause
	safe.Detail, safe.Hint, safe.Where, safe.InternalQuery = "", "", "", ""
	if quotesData(cause) {
		safe.Message = fmt.Sprintf("Postgres refused the write in %s; its own log has the message, which may quote the record", origin(cause))
	}
	return &safe
}

func quotesData(cause *pgconn.PgError) bool {
	if cause.Routine == "exec_stmt_raise" || strings.Contains(cause.Where, "EXECUTE") {
		return true
	}
	if strings.HasPrefix(cause.Code, "42") {
		// Without a place in some SQL, it is a type or a function that has read a value as a name or a query.
		return cause.Code != InsufficientPrivilege && cause.Position == 0 && cause.InternalPosition == 0
	}
	aboutObjects := []string{"08", "0A", "21", "23", "25", "28", "2200H", "3", "40", "53", "55", "57", "58"}
	return !slices.ContainsFunc(aboutObjects, func(class string) bool { return strings.HasPrefix(cause.Code, class) })
}

func origin(cause *pgconn.PgError) string {
	if cause.Routine == "exec_stmt_raise" {
		function, _, _ := strings.Cut(cause.Where, "\n")
		return function
	}
	return cause.Routine
}

// ExplainTimeout adds to a call that ran out of time the one cause which stalls
// every commit: a synchronous standby that is not there. Other errors stay as they are.
func ExplainTimeout(db Querier, err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// A role that may not see a standby's state gets NULL for it.
	var standbys string
	if db.QueryRow(ctx, `
		SELECT names FROM current_setting('synchronous_standby_names') names
		WHERE names <> '' AND current_setting('synchronous_commit') NOT IN ('off', 'local') AND (
			EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep') OR
			NOT EXISTS (SELECT FROM pg_stat_replication WHERE coalesce(sync_state, 'sync') IN ('sync', 'quorum')))`).Scan(&standbys) != nil {
		return err
	}
	return fmt.Errorf("%w; commits wait for a synchronous standby (SyncRep): "+
		"bring back the one that synchronous_standby_names = '%s' asks for, or change that setting", err, standbys)
}
