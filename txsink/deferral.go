package txsink

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
)

// A foreignKey is one that is not deferrable, by the quoted names of its table and itself.
type foreignKey struct{ table, name string }

// findForeignKey returns the foreign key that is behind a refusal, if this role may make it deferrable.
func (o *OrderedWriter) findForeignKey(ctx context.Context, refused *refusal) (key foreignKey, found bool, err error) {
	cause := refused.cause
	if cause == nil || cause.Code != pg.ForeignKeyViolation {
		return key, false, nil
	}
	// That of a partition stands for its table's.
	err = o.w.Store.Pool.QueryRow(ctx, `
		WITH RECURSIVE keys AS (
			SELECT k.* FROM pg_constraint k JOIN pg_class t ON t.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
			WHERE (nspname, relname, conname) = ($1::text::name, $2::text::name, $3::text::name) AND contype = 'f'
			UNION SELECT k.* FROM pg_constraint k JOIN keys ON k.oid = keys.conparentid
		)
		SELECT format('%I.%I', nspname, relname), quote_ident(conname)
		FROM keys JOIN pg_class t ON t.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE conparentid = 0 AND NOT condeferrable AND pg_has_role(relowner, 'USAGE')`,
		cause.SchemaName, cause.TableName, cause.ConstraintName).Scan(&key.table, &key.name)
	if errors.Is(err, pgx.ErrNoRows) {
		return key, false, nil
	}
	return key, err == nil, err
}

// deferForeignKeys makes the remedies' keys deferrable. No one else sees that, since the transaction undoes it before it commits.
func (o *OrderedWriter) deferForeignKeys(ctx context.Context, a *attempt) error {
	if len(o.remedies.deferred) == 0 {
		return nil
	}
	// Readers queue behind the lock, so it is not waited for long.
	sql := setLockTimeout(tableLockTimeout) + o.alterForeignKeys("DEFERRABLE INITIALLY DEFERRED") + "; " + setLockTimeout(lockTimeout)
	_, err := o.open.Conn().PgConn().Exec(ctx, sql).ReadAll()
	if pg.Code(err) == pg.LockTimeout && len(a.targets) > 0 {
		return &lockedError{a.targets[0], err}
	}
	return blame(err, nil)
}

func (o *OrderedWriter) restoreForeignKeys(ctx context.Context) error {
	if len(o.remedies.deferred) == 0 {
		return nil
	}
	_, err := o.open.Conn().PgConn().Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE"+o.alterForeignKeys("NOT DEFERRABLE")).ReadAll()
	return blame(err, nil)
}

func (o *OrderedWriter) alterForeignKeys(to string) (sql string) {
	for _, key := range o.remedies.deferred {
		sql += "; ALTER TABLE " + key.table + " ALTER CONSTRAINT " + key.name + " " + to
	}
	return sql
}

// asAltered returns targets with the versions that the open transaction sees, where only its own deferring has changed them.
func (o *OrderedWriter) asAltered(ctx context.Context, targets []*relation.Target) (altered []*relation.Target, err error) {
	if len(o.remedies.deferred) == 0 {
		return targets, nil
	}
	sql := o.w.Store.SQL(`SELECT {schema}.lockstep_catalog_version(to_regclass($1), $2::bigint[]::oid[])`)
	for _, original := range targets {
		target, t := *original, *original.Table
		var committed string
		err := errors.Join(
			o.open.QueryRow(ctx, sql, t.Name.SQL(), t.Relations).Scan(&t.Version),
			o.w.Store.Pool.QueryRow(ctx, sql, t.Name.SQL(), t.Relations).Scan(&committed))
		if err != nil {
			return nil, err
		}
		if committed != original.Table.Version {
			return nil, ErrStale
		}
		target.Table, altered = &t, append(altered, &target)
	}
	return altered, nil
}
