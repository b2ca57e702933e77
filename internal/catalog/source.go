package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// rewriteTimeout is long, since a change of type rewrites the table.
const rewriteTimeout = 24 * time.Hour

// A storedSource is a member of lockstep_groups.sources.
type storedSource struct {
	relation.Source
	// Numbers finds a column that has been renamed. It holds for the table of this OID, and so not after a restore.
	Numbers map[string]int16 `json:"numbers,omitempty"`
	OID     uint32           `json:"oid,omitempty"`
}

// Follow makes a change, unless it is out of date, and binds entry to the table again.
func (c *Catalog) Follow(ctx context.Context, entry int, name sqlname.Name, change relation.Change) (*relation.Target, error) {
	limit := timeout
	if len(change.Widened) > 0 {
		limit = rewriteTimeout
	}
	return c.load(ctx, entry, name, limit, func(ctx context.Context, tx pgx.Tx, name sqlname.Name) (sql string, err error) {
		t, err := c.describeWithSource(ctx, tx, name)
		if err != nil || t.Version != change.From.Version || !reflect.DeepEqual(t.Source, change.From.Source) {
			return "", err
		}
		sql, err = alter(ctx, tx, t, list.Map(change.Widened, func(column relation.Definition) string {
			return "ALTER COLUMN " + sqlname.Quote(column.Name) + " TYPE " + column.Type
		}))
		if err != nil {
			return "", err
		}
		return sql, c.storeSource(ctx, tx, t, change.Source)
	})
}

// describeWithSource adds to a table what is remembered of its source.
func (c *Catalog) describeWithSource(ctx context.Context, tx pgx.Tx, name sqlname.Name) (*relation.Table, error) {
	t, err := c.describe(ctx, tx, name)
	if err == nil {
		name = t.Name
	} else if !errors.Is(err, relation.ErrNoTable) {
		return nil, err
	}
	stored, createdByAny, readErr := c.readSource(ctx, tx, name)
	switch {
	case readErr != nil:
		return nil, readErr
	case err != nil && stored != nil:
		return nil, fmt.Errorf("%w: this group has written %s, and %w. A new one would lack the earlier rows; "+
			"bring it back, or make it again with `lockstep rebuild --table %[2]s --execute`", relation.ErrNoTable, name, relation.ErrVanished)
	case err != nil:
		return nil, err
	case stored != nil:
		t.Source = stored.resolve(t)
	case createdByAny:
		t.Source = &relation.Source{Created: true}
	}
	return t, nil
}

// readSource returns what our group remembers of a table, or nil, and whether any group created it.
func (c *Catalog) readSource(ctx context.Context, tx pgx.Tx, name sqlname.Name) (stored *storedSource, createdByAny bool, err error) {
	if readable, err := c.hasSources(ctx, tx); !readable {
		return nil, false, err
	}
	if name.Schema == "" {
		if err := tx.QueryRow(ctx, `SELECT coalesce(current_schema()::text, '')`).Scan(&name.Schema); err != nil {
			return nil, false, err
		}
	}
	err = tx.QueryRow(ctx, c.store.SQL(`
		SELECT (SELECT sources -> $2::text FROM {schema}.lockstep_groups WHERE consumer_group = $1),
			EXISTS (SELECT FROM {schema}.lockstep_groups WHERE sources -> $2::text ? 'created')`),
		c.store.Group, name.String()).Scan(&stored, &createdByAny)
	return stored, createdByAny, err
}

// hasSources is false where Lockstep's own tables are not there yet: a check or a preview needs none.
func (c *Catalog) hasSources(ctx context.Context, tx pgx.Tx) (readable bool, err error) {
	groups := c.store.Table("lockstep_groups")
	err = tx.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
			WHERE (nspname, relname, attname) = ($1, $2, 'sources')
				AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))`, groups[0], groups[1]).Scan(&readable)
	return readable, err
}

// resolve gives each field's column by its present name.
func (s *storedSource) resolve(t *relation.Table) *relation.Source {
	names := map[int16]string{}
	for _, column := range t.Columns {
		names[column.Number] = column.Name
	}
	for i := range s.Fields {
		field := &s.Fields[i]
		if name, found := names[s.Numbers[field.Column]]; found && s.OID == t.OID {
			field.Column = name
		} else if t.Column(field.Column) < 0 {
			field.Column = ""
		}
	}
	return &s.Source
}

func (c *Catalog) storeSource(ctx context.Context, tx pgx.Tx, t *relation.Table, source *relation.Source) error {
	stored := storedSource{Source: *source, Numbers: map[string]int16{}, OID: t.OID}
	for _, field := range source.Fields {
		if i := t.Column(field.Column); i >= 0 {
			stored.Numbers[field.Column] = t.Columns[i].Number
		}
	}
	encoded, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, c.store.SQL(`
		UPDATE {schema}.lockstep_groups SET sources = sources || jsonb_build_object($2::text, $3::jsonb) WHERE consumer_group = $1`),
		c.store.Group, t.Name.String(), string(encoded))
	return err
}

// Inherit gives a table what is remembered of the source of the one that it is a copy of.
func (c *Catalog) Inherit(ctx context.Context, tx pgx.Tx, name sqlname.Name, source *relation.Source) error {
	if source == nil {
		return nil
	}
	t, err := c.describe(ctx, tx, name)
	if err != nil {
		return err
	}
	return c.storeSource(ctx, tx, t, source)
}

// noteCreated keeps the rest of what is remembered of a table that has been made again.
func (c *Catalog) noteCreated(ctx context.Context, tx pgx.Tx, name sqlname.Name) error {
	t, err := c.describeWithSource(ctx, tx, name)
	if err != nil {
		return err
	}
	if t.Source == nil {
		t.Source = &relation.Source{}
	}
	t.Source.Created = true
	return c.storeSource(ctx, tx, t, t.Source)
}

// Differences tells, in sentences, where the group's tables are known to differ from their sources.
func (c *Catalog) Differences(ctx context.Context) (sentences []string, err error) {
	err = c.store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error {
		if readable, err := c.hasSources(ctx, tx); !readable {
			return err
		}
		rows, _ := tx.Query(ctx, c.store.SQL(`
			SELECT key FROM {schema}.lockstep_groups, jsonb_each(sources) WHERE consumer_group = $1
				AND (value -> 'fields' @> '[{"dropped": true}]' OR value -> 'fields' @> '[{"unfilled": true}]') ORDER BY 1`), c.store.Group)
		names, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return err
		}
		for _, written := range names {
			name, _ := sqlname.ParseName(written) // We wrote it.
			if t, err := c.describeWithSource(ctx, tx, name); err == nil {
				sentences = append(sentences, differences(t)...)
			} else if !errors.Is(err, relation.ErrNoTable) {
				return err
			}
		}
		return nil
	})
	return sentences, err
}

func differences(t *relation.Table) (sentences []string) {
	var dropped, unfilled []string
	for _, field := range t.Source.Fields {
		switch {
		case field.Column == "":
		case !t.Source.Feeds(field.Column):
			dropped = append(dropped, sqlname.Spell(field.Column))
		case field.Unfilled && !field.Dropped:
			unfilled = append(unfilled, sqlname.Spell(field.Column))
		}
	}
	if dropped != nil {
		sentences = append(sentences, fmt.Sprintf("%s: the source has dropped %s. The last values stay until you drop the column here too.",
			t.Name, strings.Join(dropped, ", ")))
	}
	if unfilled != nil {
		sentences = append(sentences, fmt.Sprintf("%s: the source has added %s, and Debezium does not tell what the older rows got. "+
			"Only a new snapshot can fill them.", t.Name, strings.Join(unfilled, ", ")))
	}
	return sentences
}
