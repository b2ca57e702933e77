package admin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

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
	if c.bound && len(c.Rollups) == 0 {
		_, err = c.CheckRollups(ctx, c.targets) // Another group may have one of these tables.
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
