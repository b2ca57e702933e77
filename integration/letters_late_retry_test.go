package integration

import (
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestARetryUndoesNoLaterRecordUnlessAsked(t *testing.T) {
	t.Parallel()
	const (
		versioned = "mode: upsert, version: v"
		old       = `{"id":1,"s":"old","v":2}`
		tombstone = ""
	)
	for name, c := range map[string]struct {
		entry   string
		records []string
		// kept is the table after a retry, and forced after one that may overwrite, if the first is refused.
		kept, forced string
	}{
		"same version":    {versioned, []string{old, `{"id":1,"s":"new","v":2}`}, "new", "old"},
		"deleted":         {versioned, []string{old, tombstone}, "", "old"},
		"no version":      {versioned, []string{`{"id":1,"s":"old"}`, `{"id":1,"s":"new"}`}, "new", "old"},
		"update":          {"mode: update, version: v", []string{old, `{"id":1,"s":"new","v":2}`}, "new", "old"},
		"soft delete":     {versioned + `, on_delete: {set: {s: '"gone"'}}`, []string{old, tombstone}, "gone", "old"},
		"sql":             {"mode: sql, input: {id: int, s: text, v: int}, sql: UPDATE t SET s = batch.s FROM batch", []string{old, `{"s":"new"}`}, "new", "old"},
		"highest version": {versioned, []string{old}, "old", ""},
		"never deleted":   {versioned + ", on_delete: ignore", []string{`{"id":2,"s":"old","v":2}`}, "first old", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.New(t)
			env.DB.Exec(`CREATE TABLE t (id int PRIMARY KEY, s text CONSTRAINT not_old CHECK (s <> 'old'), v int); INSERT INTO t VALUES (1, 'first')`)
			config, topic := "kafka: {start: earliest}\ntables: [{name: t, "+c.entry+"}]", env.Topic(1)
			for _, value := range c.records {
				rec := broker.Record{Key: []byte("1")}
				if value != tombstone {
					rec = broker.Record{Value: []byte(value)}
				}
				topic.Produce(rec)
				env.Drain(config)
			}
			env.DB.Exec(`ALTER TABLE t DROP CONSTRAINT not_old`)
			const contents = `SELECT coalesce(string_agg(s, ' ' ORDER BY id), '') FROM t`
			if c.forced == "" {
				retryLetters(env, 0, config, "--all")
				env.DB.Expect(contents, c.kept)
				return
			}
			expectWords(t, retryLetters(env, 1, config, "--all"), "--overwrite-newer", "not tried 1")
			env.DB.Expect(contents, c.kept)
			retryLetters(env, 0, config, "--all", "--overwrite-newer")
			env.DB.Expect(contents, c.forced)
		})
	}
}
