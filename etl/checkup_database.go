package etl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

// ownPrivileges are what a run needs on each of Lockstep's tables.
var ownPrivileges = []struct{ table, privileges string }{
	{"lockstep_migrations", "SELECT"},
	{"kafka_offsets", "SELECT INSERT UPDATE"},
	{"kafka_offset_history", "SELECT INSERT DELETE"},
	{"kafka_dead_letters", "SELECT INSERT UPDATE DELETE"},
	{"lockstep_groups", "SELECT INSERT UPDATE"},
	{"lockstep_leases", "SELECT INSERT UPDATE DELETE"},
	{"lockstep_moved_rows", "SELECT INSERT DELETE"},
}

func (c *checkup) connection(ctx context.Context) (summary string, err error) {
	if err := c.Ping(ctx); err != nil {
		return "", err
	}
	var readOnly bool
	err = c.pool.QueryRow(ctx, `
		SELECT format('database %s as %s, version %s', current_database(), current_user, split_part(current_setting('server_version'), ' ', 1)),
			current_setting('transaction_read_only')::boolean`).Scan(&summary, &readOnly)
	if readOnly {
		err = setting.Errorf("postgres.url", "the connection is read-only, as a replica's is; name the primary")
	}
	return summary, err
}

func (c *checkup) ownTables(ctx context.Context) (string, error) {
	schema := c.Schema()
	// The version cannot be read without a privilege, so these come first.
	grants, err := c.ownGrants(ctx)
	if err != nil {
		return "", err
	}
	// Before the version, or tables that a first run makes meanwhile would pass for someone else's.
	namesTaken := c.checkOwnNames(ctx)
	version, err := migrations.Version(ctx, c.pool, schema)
	if err == nil && version > 0 {
		c.stored, err = c.store.States(ctx)
	}
	c.storeRead = err == nil
	switch {
	case errors.Is(err, migrations.ErrUnusable):
		return "", err
	case version == 0 && err == nil && *c.config.Postgres.Migrate:
		return "the first run creates them in schema " + schema, errors.Join(namesTaken, c.mayCreateIn(ctx, schema, "Lockstep's tables"))
	case len(grants) > 0:
		return "", fmt.Errorf("the role lacks privileges on Lockstep's tables; run:\n%s", strings.Join(grants, "\n"))
	case err != nil:
		return "", err
	case version < migrations.Latest() && *c.config.Postgres.Migrate:
		return fmt.Sprintf("the next run upgrades them from version %d to %d", version, migrations.Latest()), nil
	}
	return fmt.Sprintf("version %d, in schema %s", version, schema), migrations.Check(ctx, c.pool, schema)
}

func (c *checkup) ownGrants(ctx context.Context) (all []string, err error) {
	for _, own := range ownPrivileges {
		grants, err := txsink.MissingGrants(ctx, c.store, table.Name{Schema: c.Schema(), Table: own.table}, strings.Fields(own.privileges)...)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(grants, func(grant string) bool { return slices.Contains(all, grant) })...)
	}
	return all, nil
}

// checkOwnNames finds someone else's table where a migration would make ours.
func (c *checkup) checkOwnNames(ctx context.Context) error {
	var names []string
	for _, own := range ownPrivileges {
		names = append(names, own.table)
	}
	rows, _ := c.pool.Query(ctx, `
		SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE nspname = $1 AND relname = ANY ($2::text[]) ORDER BY 1`, c.Schema(), names)
	taken, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if len(taken) > 0 {
		return fmt.Errorf("schema %s has %s, which Lockstep did not make; rename it, or set postgres.schema to another schema", c.Schema(), strings.Join(taken, " and "))
	}
	return err
}

// mayCreateIn reports the grant that creating a table in schema lacks. An empty
// schema is the first of the search path.
func (c *checkup) mayCreateIn(ctx context.Context, schema, what string) error {
	var grant string
	err := c.pool.QueryRow(ctx, `
		SELECT CASE
			WHEN n.oid IS NULL AND NOT has_database_privilege(current_database(), 'CREATE')
				THEN format('CREATE SCHEMA %I AUTHORIZATION %I;', name, current_user)
			WHEN NOT (has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE'))
				THEN format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', name, current_user)
			ELSE '' END
		FROM coalesce(nullif($1::text, ''), current_schema(), 'public') name LEFT JOIN pg_namespace n ON n.nspname = name`, schema).Scan(&grant)
	if grant != "" {
		return fmt.Errorf("the role may not create %s; run:\n%s", what, grant)
	}
	return err
}

func (c *checkup) targetTables(ctx context.Context) (string, error) {
	var err error
	c.targets, err = c.checkTargets(ctx)
	if c.bound = err == nil; passing(err) {
		return "", err
	}
	faults := []error{err}
	var names []string
	for i := range c.config.Tables {
		spec, at := &c.config.Tables[i], []string{"tables", strconv.Itoa(i)}
		name, _ := table.ParseName(spec.Name) // The spec is resolved.
		switch found := slices.IndexFunc(c.targets, func(target *table.Target) bool { return target.Spec == spec }); {
		case spec.NameFrom != "":
			names = append(names, "tables matching "+spec.Allow)
		case found < 0 && spec.Create:
			names = append(names, spec.Name+" (to be created)")
			faults = append(faults, setting.Under(c.mayCreateIn(ctx, name.Schema, "table "+name.String()), append(at, "create")...))
		case found >= 0:
			names = append(names, fmt.Sprintf("%s (%s)", c.targets[found].Table.Name, spec.Mode))
			if spec.UnknownFields.Action == table.AddColumn {
				faults = append(faults, setting.Under(c.mayAlter(ctx, c.targets[found].Table), append(at, "unknown_fields")...))
			}
		}
	}
	return strings.Join(names, ", "), errors.Join(faults...)
}

func (c *checkup) mayAlter(ctx context.Context, t *table.Table) error {
	var owns bool
	var role string
	err := c.pool.QueryRow(ctx, `SELECT pg_has_role(relowner, 'USAGE'), quote_ident(current_user) FROM pg_class WHERE oid = $1::bigint::oid`, int64(t.OID)).Scan(&owns, &role)
	if err == nil && !owns {
		return fmt.Errorf("only a table's owner may add columns; run:\nALTER TABLE %s OWNER TO %s;", t.Name.SQL(), role)
	}
	return err
}
