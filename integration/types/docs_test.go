package types_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// examples returns the rows of the page's tables that have a result, by heading.
func examples(page string) (rows []map[string]string) {
	var headings []string
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.Trim(strings.ReplaceAll(line, "`", ""), "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			headings = nil
		case headings == nil:
			headings = cells
		case slices.Contains(headings, "Result") && !strings.HasPrefix(line, "|---"):
			row := map[string]string{}
			for i, heading := range headings {
				row[heading] = cells[i]
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func TestDocumentedExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/types.md")
	must(t, err)
	rows := examples(string(page))
	if len(rows) == 0 {
		t.Fatal("the page has no examples")
	}
	_, setup, _ := strings.Cut(string(page), "```sql")
	setup, _, _ = strings.Cut(setup, "```")
	db := postgres.New(t)
	db.Exec(setup)
	rig := newRig(t, db, sessions["Los Angeles"])

	for _, row := range rows {
		db.Exec(`DROP TABLE IF EXISTS t; CREATE TABLE t (v ` + row["Column"] + `)`)
		spec := table.Spec{Name: "t", Nul: table.Action(row["nul"])}
		if reading := row["types"]; reading != "" {
			spec.Types = map[string]table.Reading{"v": table.Reading(reading)}
		}
		value, err := json.Parse(row["Value"])
		must(t, err)
		rig.bind(t, spec)
		codes := rig.write(t, record.ObjectValue(value.Named("v")))
		results := db.Rows(`TABLE t`)
		for _, code := range codes {
			results = append(results, "rejected: "+code)
		}
		if !slices.Equal(results, []string{row["Result"]}) {
			t.Errorf("%s into %s: got %q, want %s", row["Value"], row["Column"], results, row["Result"])
		}
	}
}
