package mapping_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/cmd/lockstep/yamltest"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// catalog is a mapping.Tables without a database.
type catalog struct {
	specs   []table.Spec
	tables  map[sqlname.Name]*relation.Table
	targets map[targetKey]*relation.Target
	// ddl has a line for each table created or altered.
	ddl      []string
	findings []string
	// gap is set if compaction has taken the record before each.
	gap bool
}

func (c *catalog) FollowsGap(int64) bool { return c.gap }

func (c *catalog) Note(finding string) {
	if !c.Noted(finding) {
		c.findings = append(c.findings, finding)
	}
}

func (c *catalog) Noted(finding string) bool { return slices.Contains(c.findings, finding) }

func (c *catalog) Found(_ context.Context, finding string) (bool, error) {
	return c.Noted(finding), nil
}

type targetKey struct {
	entry int
	table *relation.Table
}

// define adds or replaces a table written as `t(id int8 key, v text)`. After its
// type a column may have key, identity or generated.
func (c *catalog) define(text string) error {
	written, columns, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	name, err := sqlname.ParseName(written)
	t, primary := &relation.Table{Name: name}, relation.Unique{Primary: true, Plain: true}
	for column := range strings.SplitSeq(columns, ",") {
		words := strings.Fields(column)
		if slices.Contains(words[2:], "generated") {
			t.Generated = append(t.Generated, words[0])
			continue
		}
		if slices.Contains(words[2:], "key") {
			primary.Columns = append(primary.Columns, len(t.Columns))
		}
		t.Columns = append(t.Columns, relation.Column{Name: words[0], Type: typeNamed(words[1]), Identity: slices.Contains(words[2:], "identity")})
	}
	if primary.Columns != nil {
		t.Uniques = []relation.Unique{primary}
	}
	c.tables[name] = t
	return err
}

func typeNamed(name string) *relation.Type {
	if element, isArray := strings.CutSuffix(name, "[]"); isArray {
		return &relation.Type{Name: "_" + element, Class: relation.Array, Modifier: -1, Element: typeNamed(element)}
	}
	aliases := map[string]string{"bigint": "int8", "integer": "int4", "smallint": "int2", "boolean": "bool", "real": "float4", "double precision": "float8"}
	if alias, ok := aliases[name]; ok {
		name = alias
	}
	known, _ := pgtype.NewMap().TypeForName(name)
	return &relation.Type{OID: known.OID, Name: name, Class: relation.Base, Modifier: -1, Delimiter: ","}
}

func (c *catalog) Target(_ context.Context, entry int, name sqlname.Name) (target *relation.Target, err error) {
	key := targetKey{entry, c.tables[name]}
	if key.table == nil {
		return nil, fmt.Errorf("%s: %w", name, relation.ErrNoTable)
	}
	if target = c.targets[key]; target == nil {
		target, err = relation.Bind(&c.specs[entry], key.table)
		c.targets[key] = target
	}
	return target, err
}

func (c *catalog) Create(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string) (*relation.Target, error) {
	t := c.extend("create", &relation.Table{Name: name}, columns)
	if key != nil {
		primary := relation.Unique{Primary: true, Plain: true}
		for _, column := range key {
			primary.Columns = append(primary.Columns, t.Column(column))
		}
		t.Uniques = []relation.Unique{primary}
		c.ddl[len(c.ddl)-1] += " key " + strings.Join(key, ", ")
	}
	return c.Target(ctx, entry, name)
}

func (c *catalog) AddColumns(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition) (*relation.Target, error) {
	altered := *c.tables[name]
	c.extend("alter", &altered, columns)
	return c.Target(ctx, entry, name)
}

func (c *catalog) Follow(ctx context.Context, entry int, name sqlname.Name, change relation.Change) (*relation.Target, error) {
	followed := *c.tables[name]
	followed.Source = change.Source
	c.tables[name] = &followed
	return c.Target(ctx, entry, name)
}

func (c *catalog) extend(verb string, t *relation.Table, columns []relation.Definition) *relation.Table {
	var texts []string
	for _, d := range columns {
		t.Columns = append(slices.Clip(t.Columns), relation.Column{Name: d.Name, Type: typeNamed(d.Type), NotNull: d.NotNull})
		texts = append(texts, d.Name+" "+d.Type)
		if d.NotNull {
			texts[len(texts)-1] += " not null"
		}
	}
	c.tables[t.Name] = t
	c.ddl = append(c.ddl, fmt.Sprintf("%s %s(%s)", verb, t.Name, strings.Join(texts, ", ")))
	return t
}

// configure reads the settings format, tables and on_unmatched.
func configure(t testing.TB, text string) mapping.Config {
	t.Helper()
	type settings struct {
		Format      format.Config `yaml:"format"`
		Tables      []table.Spec  `yaml:"tables"`
		OnUnmatched table.Action  `yaml:"on_unmatched"`
	}
	path := filepath.Join(t.TempDir(), "mapping.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	file := yamltest.Load[settings](t, path)
	must(t, file.Format.Resolve())
	mode := table.Insert
	if file.Format.Envelope == format.Debezium {
		mode = table.Upsert
	}
	for i := range file.Tables {
		must(t, file.Tables[i].Resolve(mode))
	}
	return mapping.Config{Format: file.Format, Tables: file.Tables, OnUnmatched: file.OnUnmatched}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a Mapper and its tables.
type rig struct {
	t       testing.TB
	program *mapping.Program
	mapper  *mapping.Mapper
	*catalog
}

func newRig(t testing.TB, config string, tables ...string) *rig {
	t.Helper()
	return newRigWith(t, nil, config, tables...)
}

func newRigWith(t testing.TB, f transform.Func, config string, tables ...string) *rig {
	t.Helper()
	c := configure(t, config)
	c.Func = f
	program, err := mapping.Compile(c)
	must(t, err)
	formats, err := format.Open(c.Format)
	must(t, err)
	r := &rig{t: t, program: program, mapper: program.NewMapper(formats), catalog: &catalog{
		specs: c.Tables, tables: map[sqlname.Name]*relation.Table{}, targets: map[targetKey]*relation.Target{},
	}}
	for _, text := range tables {
		must(t, r.define(text))
	}
	return r
}

// An input is a record under construction.
type input struct{ record.Record }

func value(text string) input {
	return input{record.Record{Topic: "events", Partition: 2, Offset: 40, Value: []byte(text)}}
}

func tombstone(key string) input {
	in := value("").key(key)
	in.Value = nil
	return in
}

func (in input) key(text string) input {
	in.Key = []byte(text)
	return in
}

func (in input) topic(name string) input {
	in.Topic = name
	return in
}

func (in input) header(key, text string) input {
	in.Headers = append(slices.Clip(in.Headers), record.Header{Key: key, Value: []byte(text)})
	return in
}

func (r *rig) rows(in input) ([]relation.Row, error) {
	return r.mapper.Map(r.t.Context(), &in.Record, r.catalog)
}

// expect checks the rows of a record, each written as by describe.
func (r *rig) expect(in input, want ...string) {
	r.t.Helper()
	rows, err := r.rows(in)
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		r.t.Fatalf("%s => %.200s: rejected: %s", in.Key, in.Value, reject.Detail)
	}
	must(r.t, err)
	var got []string
	for _, row := range rows {
		got = append(got, describe(row))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("%s => %.200s\n got %q\nwant %q", in.Key, in.Value, got, want)
	}
}

// rejects checks that a record is rejected with a code, and a detail that has all the parts.
func (r *rig) rejects(in input, code string, parts ...string) {
	r.t.Helper()
	rows, err := r.rows(in)
	reject, ok := errors.AsType[*record.Reject](err)
	if !ok || reject.Code != code || rows != nil {
		r.t.Fatalf("%s => %.200s: got %d rows and %#v, want the rejection %s", in.Key, in.Value, len(rows), err, code)
	}
	mentions(r.t, reject.Detail, parts...)
}

// holds checks that a record meets an operator's error that has all the parts.
func (r *rig) holds(in input, parts ...string) string {
	r.t.Helper()
	_, err := r.rows(in)
	if _, rejected := errors.AsType[*record.Reject](err); err == nil || rejected || errors.Is(err, record.ErrPassing) {
		r.t.Fatalf("%s => %.200s: got %#v, want a hold", in.Key, in.Value, err)
	}
	mentions(r.t, err.Error(), parts...)
	return err.Error()
}

// expectDDL checks the changes to tables since it was last called.
func (r *rig) expectDDL(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.ddl, want) {
		r.t.Errorf("DDL\n got %q\nwant %q", r.ddl, want)
	}
	r.ddl = nil
}

func mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not mention %q", text, part)
		}
	}
}

// describe writes a row as `t: id=1 v=x` or `delete t: id=1`, without its Absent cells.
func describe(row relation.Row) string {
	t := row.Target.Table
	text := [...]string{"", "delete ", "soft-delete ", "truncate "}[row.Op] + t.Name.String() + ":"
	cells := relation.Split(nil, row.Cells)
	if row.Op != relation.Truncate && len(cells) != len(t.Columns) {
		return fmt.Sprintf("%d cells for %d columns", len(cells), len(t.Columns))
	}
	states := map[relation.State]string{relation.Null: "NULL", relation.Reset: "DEFAULT", relation.Unavailable: "UNAVAILABLE"}
	for i, cell := range cells {
		if cell.State() == relation.Present {
			text += " " + t.Columns[i].Name + "=" + describeValue(t.Columns[i].Type, cell.Bytes())
		} else if state, shown := states[cell.State()]; shown {
			text += " " + t.Columns[i].Name + "=" + state
		}
	}
	if row.Move != "" {
		text += " (moved)"
	}
	return text
}

func describeValue(t *relation.Type, data []byte) string {
	switch t.Name {
	case "int8":
		return fmt.Sprint(int64(binary.BigEndian.Uint64(data)))
	case "json":
		return string(data)
	case "jsonb":
		return string(data[1:])
	case "bytea":
		return fmt.Sprintf("%x", data)
	}
	if !t.Binary() {
		return string(data)
	}
	types := pgtype.NewMap()
	known, _ := types.TypeForOID(t.OID)
	decoded, err := known.Codec.DecodeDatabaseSQLValue(types, t.OID, pgtype.BinaryFormatCode, data)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(decoded)
}
