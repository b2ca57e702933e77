package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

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
