package plan

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for script, want := range map[string][]string{
		"":                                nil,
		" a ; ;b;":                        {"a", "b"},
		`a ';' ";"; b 'it''s;'`:           {`a ';' ";"`, `b 'it''s;'`},
		`a E'\';'; b '\'; c`:              {`a E'\';'`, `b '\'`, "c"},
		"a $$;$$ $x$ $$; $x$; b$c$; d$c$": {"a $$;$$ $x$ $$; $x$", "b$c$", "d$c$"},
		"-- a;\nb /* ; /* ; */ ; */c":     {"b  c"},
		"a 'open; b":                      {"a 'open", "b"},
	} {
		if got := Split(script); !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", script, got, want)
		}
	}
}

func TestWithBatch(t *testing.T) {
	for statement, want := range map[string]string{
		"SELECT 1":                   "WITH batch AS (q) SELECT 1",
		"with x AS (y) z":            "with batch AS (q), x AS (y) z",
		"WITH\nRECURSIVE x AS (y) z": "WITH\nRECURSIVE batch AS (q), x AS (y) z",
		"WITH recursive_x AS (y) z":  "WITH batch AS (q), recursive_x AS (y) z",
	} {
		if got := withBatch(statement, "q"); got != want {
			t.Errorf("withBatch(%q) = %q, want %q", statement, got, want)
		}
	}
}
