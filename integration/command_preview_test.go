package integration

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/internal/admin"
)

func TestPreviewShowsRowsAndRejectionsAndCommitsNothing(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.DB.Exec(`CREATE DOMAIN small AS int CHECK (VALUE < 10);
		CREATE TABLE t (n int CHECK (n > 0), price numeric(5,2), note text DEFAULT 'none', tags text[], s small)`)
	topic := env.Topic(1)
	topic.Send(`{"n":1,"price":1.005,"tags":["a b"],"s":null}`, `{"n":2,"note":"\u001b[2J\n"}`, `{"n":0}`, `{"n":"x"}`, `{"n":99}`, `{"s":10}`)
	const config = `tables: [{name: t, where: '!has(value.n) || string(value.n) != "99"'}]`

	shown := printedBy(env, 0, config, "preview", "--count", "10")
	expectWords(t, squeezed(shown),
		topic.Name+`/0 offset 0: would be applied public.t (insert) n 1 price 1.01 note DEFAULT tags {"a b"} s NULL`,
		`note \x1b[2J\n`, "offset 2: would be REJECTED (check_violation)", "t_n_check", "offset 3: would be REJECTED (invalid_value)",
		"offset 4: would be skipped", "offset 5: would be REJECTED", "2 would be applied, 1 would be skipped and 3 would be rejected")
	if strings.Contains(shown, "\x1b") {
		t.Errorf("a control character is printed: %q", shown)
	}
	env.DB.Expect(publicTablesSQL, "t")
	env.DB.Expect(`SELECT count(*) FROM t`, "0")
}

func TestPreviewPicksItsRecords(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	picked := func(want string, args ...string) {
		t.Helper()
		var got []string
		for _, preview := range reportOf[[]admin.Preview](t, env, 0, intoL, append([]string{"preview"}, args...)...) {
			got = append(got, *preview.Rows[0].Cells[0].Text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("preview %v shows %v, want %s", args, got, want)
		}
	}
	topic.Produce(numbered(0, 1, 5)...)
	topic.Begin(numbered(1, 6, 8)...).Commit()
	picked("1 2 3 6 7")
	picked("7", "--topic", topic.Name, "--partition", "1", "--offset", "1")
	env.Drain(intoL)
	picked("5 8", "--count", "2")
	topic.Produce(numbered(0, 9, 9)...)
	picked("9")

	expectWords(t, env.Command(intoL, "preview", "--partition", "0", "--offset", "6").ExpectExit(2).Log(), "has no offset 6", "ends before 6")
	expectWords(t, env.Command(intoL, "preview", "--topic", topic.Name+"s").ExpectExit(2).Log(), "reads no topic", "did you mean")
}

func TestPreviewOfAFileNeedsNoKafka(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Brokers, env.Topics = closedAddress(t), []string{"users"}
	env.DB.Exec(`CREATE TABLE users (id int PRIMARY KEY, name text NOT NULL, plan text); INSERT INTO users VALUES (2, 'Bo')`)
	const config = `tables: [{name: users, mode: upsert}]`
	good := env.WriteFile("good.jsonl", "1\t{\"name\":\"Ada\"}\r\n\n2\tNULL")
	expectWords(t, squeezed(printedBy(env, 0, config, "preview", "--input", good, "--key-separator", "\t", "--strict")),
		"line 1: would be applied public.users (upsert) id 1 name Ada plan DEFAULT in a new row", "line 3: would be applied public.users (delete) id 2 Of 2")
	env.DB.Expect(`TABLE users`, "2|Bo|NULL")

	bad := env.WriteFile("bad.jsonl", `{"id":3,"name":null}`)
	expectWords(t, printedBy(env, 0, config, "preview", "--input", bad), "REJECTED")
	expectWords(t, printedBy(env, 1, config, "preview", "--input", bad, "--strict"), "REJECTED")
	holding := env.WriteFile("holding.jsonl", `{"id":3} => NULL`)
	expectWords(t, printedBy(env, 1, config, "preview", "--input", holding, "--key-separator", "=>", "--strict"), "would HOLD", "format.key")
}

func TestPreviewDoesNotTryATruncate(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Send(`{"op":"t","source":{}}`)
	const config = "format: {envelope: debezium}\ntables: [{name: l, mode: insert, on_truncate: truncate}]"
	expectWords(t, printedBy(env, 0, config, "preview"), "not tried in Postgres", "public.l (truncate)")
}

func TestPreviewAndCheckOnlyImagineTablesAndColumns(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	topic.Produce(broker.Record{Value: []byte(`{"schema":{"type":"struct","fields":[{"field":"n","type":"int64"},{"field":"pageUrl","type":"string"}]},` +
		`"payload":{"n":1,"pageUrl":"/home"}}`)})
	const adding = "format: {value: connect-json}\ntables: [{name: l, unknown_fields: add_column}]"
	const creating = "format: {value: connect-json}\ntables: [{name: fresh, create: true, mode: upsert, key: [n]}]"
	expectWords(t, squeezed(printedBy(env, 0, adding, "preview")), "not tried in Postgres",
		`ALTER TABLE "l" ADD COLUMN "page_url" text public.l (insert) n 1 page_url /home`)
	expectWords(t, squeezed(printedBy(env, 0, creating, "preview")),
		`"fresh" ( "n" bigint NOT NULL, "page_url" text, PRIMARY KEY ("n") ) fresh (upsert) n 1 page_url /home`)
	expectWords(t, printedBy(env, 0, adding, "check"), "all 1 tried fit")
	expectWords(t, printedBy(env, 0, creating, "check"), "fresh (to be created)", "all 1 tried fit")
	env.DB.Expect(`SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'`, "l|n")

	asStranger(t, env)
	expectWords(t, printedBy(env, 2, adding, "check"), `ALTER TABLE "public"."l" OWNER TO`)
	expectWords(t, printedBy(env, 2, creating, "check"), "may not create table fresh")
}

func TestPreviewReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Brokers, env.Topics = closedAddress(t), []string{"notes"}
	env.DB.Exec(`CREATE TABLE notes (id int, body text)`)
	const (
		json   = `tables: [{name: notes}]`
		arrays = `tables: [{name: notes, each: value}]`
		csv    = "format: {value: csv, csv: {columns: [id, body]}}\n" + json
		array  = "[\n  {\"id\": 1, \"body\": \"a\"},\n  {\"id\": 2}\n]\n"
	)
	for _, c := range []struct{ config, file, want string }{
		{json, "{\n  \"id\": 1\n}\n{\n  \"id\": 2\n}\n", "line 4: would be applied public.notes (insert) id 2 body DEFAULT Of 2 records"},
		{json, array, "line 3: would be applied public.notes (insert) id 2 body DEFAULT Of 2 records"},
		{arrays, array, "id 2 body DEFAULT Of 1 record"},
		{csv, "id,body\r\n1,\"a\nb\"\r\n2,c\r\n", `id 1 body a\nb line 4: would be applied public.notes (insert) id 2 body c Of 2 records`},
	} {
		expectWords(t, squeezed(printedBy(env, 0, c.config, "preview", "--input", env.WriteFile("sample", c.file), "--strict")), c.want)
	}
	expectWords(t, env.Command(csv, "preview", "--input", env.WriteFile("sample", "body,id\n1,2\n")).ExpectExit(2).Log(), "line 1", "format.csv.columns")
	expectWords(t, env.Command(json, "preview", "--input", env.WriteFile("sample", "\n"), "--strict").ExpectExit(1).Log(), "no record was tried")
}
