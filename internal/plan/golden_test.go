package plan_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/cmd/lockstep/yamltest"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

var update = flag.Bool("update", false, "rewrite the statements in testdata")

// TestRecordsBecomeStatements runs the cases of each mode's file. A case is a paragraph: a title, tables as
// [defineTable] reads them, entries, records, and after a line of dashes the statements with their rows.
func TestRecordsBecomeStatements(t *testing.T) {
	for _, mode := range []table.Mode{table.Insert, table.Upsert, table.Update, table.Aggregate, table.SQL} {
		path := filepath.Join("testdata", string(mode)+".txt")
		text, err := os.ReadFile(path)
		must(t, err)
		cases := strings.Split(strings.TrimSpace(string(text)), "\n\n")
		for n, paragraph := range cases {
			given, want, _ := strings.Cut(paragraph, "\n---")
			lines := strings.Split(given, "\n")
			t.Run(string(mode)+"/"+strings.TrimPrefix(lines[0], "# "), func(t *testing.T) {
				got := statementsOf(t, mode, lines[1:])
				cases[n] = given + "\n---" + got
				if got != want && !*update {
					t.Errorf("got:%s\nwant:%s\nIf that is right, run with -update.", got, want)
				}
			})
		}
		if *update {
			must(t, os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o644))
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func statementsOf(t *testing.T, mode table.Mode, lines []string) string {
	var tables []*relation.Table
	var records []record.Record
	entries := "tables:"
	for _, line := range lines {
		if definition, isTable := strings.CutPrefix(line, "table "); isTable {
			tables = append(tables, defineTable(definition, tables))
		} else if strings.HasPrefix(line, "- ") {
			entries += "\n" + line
		} else if key, isTombstone := strings.CutSuffix(line, " => NULL"); isTombstone {
			records = append(records, record.Record{Key: []byte(key)})
		} else {
			records = append(records, record.Record{Value: []byte(line)})
		}
	}
	mapper, catalog := bindEntries(t, mode, entries, tables)
	planner := plan.New("lockstep_moved_rows")
	planner.Begin(catalog.targets, plan.AtOnce)
	for n := range records {
		rows, err := mapper.Map(t.Context(), &records[n], catalog)
		must(t, err)
		rows = slices.Clone(rows)
		for i := range rows {
			rows[i].Cells = slices.Clone(rows[i].Cells)
		}
		planner.Add(n, rows)
	}

	var text strings.Builder
	shown := map[*plan.Statement]bool{}
	for _, step := range planner.Steps() {
		first, last, _ := step.Records(0)
		fmt.Fprintf(&text, "\nrecords %d to %d: %s", first, last, describeParams(t, step))
		if !shown[step.Statement] {
			shown[step.Statement] = true
			text.WriteString(strings.TrimRight("\n  "+strings.Join(step.SQL, "\n  ")+"\n  "+step.Copy, " \n"))
		}
	}
	return text.String()
}

func describeParams(t *testing.T, step *plan.Step) string {
	var encoder plan.Encoder
	var params []string
	types := pgtype.NewMap()
	for n, param := range encoder.Params(step) {
		var value any
		must(t, types.Scan(step.Types[n], pgtype.BinaryFormatCode, param, &value))
		if step.Types[n] == pgtype.ByteaOID || step.Types[n] == pgtype.ByteaArrayOID {
			value = fmt.Sprintf("%s", value)
		}
		params = append(params, fmt.Sprintf("$%d=%v", n+1, value))
	}
	return strings.ReplaceAll(strings.Join(params, " "), "<nil>", "NULL")
}

// fixedTables has a target for each entry, and no findings.
type fixedTables struct {
	mapping.Tables
	targets []*relation.Target
}

func (f fixedTables) Target(_ context.Context, entry int, _ sqlname.Name) (*relation.Target, error) {
	return f.targets[entry], nil
}
func (fixedTables) FollowsGap(int64) bool                       { return false }
func (fixedTables) Noted(string) bool                           { return true }
func (fixedTables) Note(string)                                 {}
func (fixedTables) Found(context.Context, string) (bool, error) { return false, nil }

func bindEntries(t *testing.T, mode table.Mode, entries string, tables []*relation.Table) (*mapping.Mapper, fixedTables) {
	path := filepath.Join(t.TempDir(), "entries.yaml")
	must(t, os.WriteFile(path, []byte(entries), 0o600))
	specs := yamltest.Load[struct {
		Tables []table.Spec `yaml:"tables"`
	}](t, path).Tables
	var catalog fixedTables
	for i := range specs {
		must(t, specs[i].Resolve(mode))
		target, err := relation.Bind(&specs[i], tableNamed(specs[i].Name, tables))
		must(t, err)
		catalog.targets = append(catalog.targets, target)
	}
	var formats format.Config
	must(t, formats.Resolve())
	set, err := format.Open(formats)
	must(t, err)
	program, err := mapping.Compile(mapping.Config{Format: formats, Tables: specs, OnUnmatched: table.Skip})
	must(t, err)
	return program.NewMapper(set), catalog
}

func tableNamed(name string, tables []*relation.Table) *relation.Table {
	return tables[slices.IndexFunc(tables, func(t *relation.Table) bool { return t.Name.Table == name })]
}

// defineTable reads `t(id int4 key, n int4 default:1 check:n>0, u text unique, p int4 references:other) after-trigger`.
func defineTable(definition string, earlier []*relation.Table) *relation.Table {
	name, rest, _ := strings.Cut(definition, "(")
	columns, trigger, _ := strings.Cut(rest, ")")
	t := &relation.Table{OID: uint32(len(earlier) + 1), Name: sqlname.Name{Schema: "public", Table: name}}
	t.Triggers, t.BeforeInsert, t.SeesStatement = trigger != "", trigger == " before-trigger", trigger == " after-trigger"
	for i, text := range strings.Split(columns, ", ") {
		words := strings.Fields(text)
		column := relation.Column{Name: words[0], Type: baseType(words[1])}
		for _, word := range words[2:] {
			switch word, argument, _ := strings.Cut(word, ":"); word {
			case "key", "unique":
				column.NotNull = word == "key"
				t.Uniques = append(t.Uniques, relation.Unique{Columns: []int{i}, Primary: word == "key", Plain: true})
			case "default":
				column.Default = argument
			case "check":
				t.Checked, t.Checks, t.CheckColumns = true, append(t.Checks, "("+argument+")"), append(t.CheckColumns, i)
			case "references":
				parent := tableNamed(argument, earlier)
				parent.Referenced = append(parent.Referenced, []int{0})
				t.ForeignKeys = append(t.ForeignKeys, relation.ForeignKey{Columns: []int{i}, Parent: parent.OID, ParentColumns: parent.ColumnNames()[:1]})
			}
		}
		t.Columns = append(t.Columns, column)
	}
	return t
}

func baseType(name string) *relation.Type {
	types := pgtype.NewMap()
	element, _ := types.TypeForName(name)
	array, _ := types.TypeForName("_" + name)
	return &relation.Type{OID: element.OID, ArrayOID: array.OID, Name: name, Schema: "pg_catalog", SQL: name, Class: relation.Base, Modifier: -1}
}
