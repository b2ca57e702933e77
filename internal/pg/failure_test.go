package pg_test

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/internal/pg"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestRedactKeepsNamesAndDropsValues(t *testing.T) {
	db := postgres.New(t)
	db.Exec(`CREATE FUNCTION complain(text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full USING MESSAGE = $1; END $$;
		CREATE FUNCTION run(text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE $1; END $$`)
	for sql, kept := range map[string]string{
		`SELECT complain($1)`:            "complain(text)",
		`SELECT run($1)`:                 "42601",
		`SELECT to_tsquery($1::text)`:    "42601",
		`SELECT $1::text::int`:           "22P02",
		`SELECT $1::text FROM not_there`: `"not_there" does not exist`,
	} {
		_, err := db.Pool.Exec(t.Context(), sql, "secret words")
		if text := pg.Redact(err).Error(); strings.Contains(text, "secret") || !strings.Contains(text, kept) || pg.Passing(err) {
			t.Errorf("%s: %s", sql, text)
		}
	}
}
