package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/migrations"
)

type privileged struct{ table, privileges string }

// ownPrivileges are what a run needs on each of Lockstep's tables.
var ownPrivileges = []privileged{
	{"lockstep_migrations", "SELECT"},
	{"kafka_offsets", "SELECT INSERT UPDATE"},
	{"kafka_offset_history", "SELECT INSERT DELETE"},
	{"kafka_dead_letters", "SELECT INSERT UPDATE DELETE"},
	{"lockstep_groups", "SELECT INSERT UPDATE"},
	{"lockstep_leases", "SELECT INSERT UPDATE DELETE"},
	{"lockstep_moved_rows", "SELECT INSERT DELETE"},
}

func (c *checker) connection(ctx context.Context) (summary string, err error) {
	if err := c.Ping(ctx); err != nil {
		return "", err
	}
	var readOnly bool
	err = c.Pool.QueryRow(ctx, `
		SELECT format('database %s as %s, version %s', current_database(), current_user, split_part(current_setting('server_version'), ' ', 1)),
			current_setting('transaction_read_only')::boolean`).Scan(&summary, &readOnly)
	if readOnly {
		err = setting.Errorf("postgres.url", "the connection is read-only, as a replica's is; name the primary")
	}
	return summary, err
}

func (c *checker) ownTables(ctx context.Context) (string, error) {
	schema := c.Schema
	// The version cannot be read without a privilege, so these come first.
	grants, err := c.ownGrants(ctx)
	if err != nil {
		return "", err
	}
	// Before the version, or tables that a first run makes meanwhile would pass for someone else's.
	namesTaken := c.checkOwnNames(ctx)
	version, err := migrations.Version(ctx, c.Pool, schema)
	if err == nil && version > 0 {
		c.stored, err = c.Store.States(ctx)
	}
	c.storeRead, c.version = err == nil, version
	switch {
	case errors.Is(err, migrations.ErrUnusable):
		return "", err
	case version == 0 && err == nil && c.Migrates:
		return "the first run creates them in schema " + schema, errors.Join(namesTaken, c.mayCreateOwn(ctx))
	case len(grants) > 0:
		return "", fmt.Errorf("the role lacks privileges on Lockstep's tables; run:\n%s", strings.Join(grants, "\n"))
	case err != nil:
		return "", err
	case version < migrations.Latest() && c.Migrates:
		return fmt.Sprintf("the next run upgrades them from version %d to %d", version, migrations.Latest()), c.mayUpgrade(ctx)
	}
	return fmt.Sprintf("version %d, in schema %s", version, schema), migrations.Check(ctx, c.Pool, schema)
}

func (c *checker) ownGrants(ctx context.Context) (all []string, err error) {
	for _, own := range ownPrivileges {
		grants, err := c.MissingGrants(ctx, sqlname.Name{Schema: c.Schema, Table: own.table}, strings.Fields(own.privileges)...)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(grants, func(grant string) bool { return slices.Contains(all, grant) })...)
	}
	return all, nil
}

// checkOwnNames finds someone else's table where a migration would make ours.
func (c *checker) checkOwnNames(ctx context.Context) error {
	names := list.Map(ownPrivileges, func(own privileged) string { return own.table })
	rows, _ := c.Pool.Query(ctx, `
		SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE nspname = $1 AND relname = ANY ($2::text[]) ORDER BY 1`, c.Schema, names)
	taken, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if len(taken) > 0 {
		return fmt.Errorf("schema %s has %s, which Lockstep did not make; rename it, or set postgres.schema to another schema",
			c.Schema, strings.Join(taken, " and "))
	}
	return err
}

// mayCreateOwn reports what making Lockstep's tables lacks. Unlike a target's schema, theirs is made too.
func (c *checker) mayCreateOwn(ctx context.Context) error {
	var makesSchema bool
	err := c.Pool.QueryRow(ctx, `
		SELECT has_database_privilege(current_database(), 'CREATE') AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`,
		c.Schema).Scan(&makesSchema)
	if err != nil || makesSchema {
		return err
	}
	return c.mayCreateIn(ctx, c.Schema, "Lockstep's tables")
}

func (c *checker) mayUpgrade(ctx context.Context) error {
	var owns bool
	err := c.Pool.QueryRow(ctx, `SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = $1::text::regclass`,
		c.Store.Table("kafka_offsets").Sanitize()).Scan(&owns)
	if err == nil && !owns {
		return errors.New("they need an upgrade, which only their owner may make; run `lockstep migrate up` as that role")
	}
	return err
}
