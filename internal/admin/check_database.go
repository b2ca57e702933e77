package admin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/txsink/table"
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

// mayCreateIn reports the schema or the grant that creating a table lacks. An empty
// schema is the first of the search path.
func (c *checker) mayCreateIn(ctx context.Context, schema, what string) error {
	var grant string
	err := c.Pool.QueryRow(ctx, `
		SELECT CASE
			WHEN n.oid IS NULL
				THEN format('CREATE SCHEMA %I AUTHORIZATION %I;', name, current_user)
			WHEN NOT (has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE'))
				THEN format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', name, current_user)
			ELSE '' END
		FROM coalesce(nullif($1::text, ''), current_schema(), 'public') name LEFT JOIN pg_namespace n ON n.nspname = name`, schema).Scan(&grant)
	if grant != "" {
		return fmt.Errorf("the role may not create %s, or the schema is missing; run:\n%s", what, grant)
	}
	return err
}

func (c *checker) targetTables(ctx context.Context) (string, error) {
	var err error
	c.targets, err = c.CheckTargets(ctx)
	c.bound = err == nil
	if session.Passing(err) {
		return "", err
	}
	faults := []error{err}
	var names []string
	for i := range c.Tables {
		spec, at := &c.Tables[i], []string{"tables", strconv.Itoa(i)}
		name, _ := sqlname.ParseName(spec.Name) // The spec is resolved.
		switch found := slices.IndexFunc(c.targets, func(target *relation.Target) bool { return target.Spec == spec }); {
		case spec.NameFrom != "":
			names = append(names, "tables matching "+spec.Allow)
			if schema, fixed := allowedSchema(spec.Allow); fixed && spec.Create {
				faults = append(faults, setting.Under(c.mayCreateIn(ctx, schema, "tables matching "+spec.Allow), append(at, "create")...))
			}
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

func (c *checker) mayAlter(ctx context.Context, t *relation.Table) error {
	var owns bool
	var role string
	err := c.Pool.QueryRow(ctx, `SELECT pg_has_role(relowner, 'USAGE'), quote_ident(current_user) FROM pg_class WHERE oid = $1::bigint::oid`,
		int64(t.OID)).Scan(&owns, &role)
	if err == nil && !owns {
		return fmt.Errorf("only a table's owner may add columns; run:\nALTER TABLE %s OWNER TO %s;", t.Name.SQL(), role)
	}
	return err
}

// allowedSchema returns the schema in which every name that matches allow is, if it begins with one.
func allowedSchema(allow string) (schema string, found bool) {
	pattern, err := regexp.Compile(strings.TrimPrefix(allow, "^"))
	if err != nil {
		return "", false
	}
	prefix, _ := pattern.LiteralPrefix()
	written, _, found := strings.Cut(prefix, ".")
	schema, err = sqlname.ParseIdentifier(written)
	return schema, found && err == nil
}

// checkRouted checks a table that name_from has chosen for a record, as targetTables does those that are named.
func (c *checker) checkRouted(ctx context.Context, target *relation.Target) error {
	t := target.Table
	if t.OID == 0 {
		return c.mayCreateIn(ctx, t.Name.Schema, "table "+t.Name.String())
	}
	err := c.CheckWritable(ctx, target)
	if fault, ok := errors.AsType[*setting.Error](err); ok {
		return errors.New(fault.Problem)
	}
	if err == nil && target.Spec.UnknownFields.Action == table.AddColumn {
		return c.mayAlter(ctx, t)
	}
	return err
}
