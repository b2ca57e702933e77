package library

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

type numbered struct{ N int64 }

func oneRow[T any](table string) func(context.Context, *etl.Record[T]) ([]etl.Row, error) {
	return func(_ context.Context, r *etl.Record[T]) ([]etl.Row, error) {
		return []etl.Row{{Table: table, Value: r.Value}}, nil
	}
}

// noteTyped takes a pgx.Tx, as the functions of other libraries do.
func noteTyped(ctx context.Context, tx pgx.Tx, records []*etl.Record[numbered]) error {
	_, err := tx.CopyFrom(ctx, pgx.Identifier{"seen"}, []string{"n"}, pgx.CopyFromSlice(len(records), func(i int) ([]any, error) {
		return []any{records[i].Value.N}, nil
	}))
	return err
}

func TestATypedHookGetsEachValueOnceThroughLostConnections(t *testing.T) {
	t.Parallel()
	const last = 3000
	for name, c := range map[string]struct {
		tables []etl.Table
		handle func(context.Context, *etl.Record[numbered]) ([]etl.Row, error)
	}{
		"after a handler":   {[]etl.Table{{Name: "l"}}, oneRow[numbered]("l")},
		"after the mapping": {[]etl.Table{{Name: "l"}}, nil},
		"with no tables":    {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 3)
			r.DB.Exec(createSeen)
			r.config.Tables, r.config.Batch.MaxRecords = c.tables, 333 // so that chunks are cut
			var calls atomic.Int32
			r.config.Handler = etl.Typed[numbered]{Handle: c.handle, Hook: func(ctx context.Context, tx etl.Tx, records []*etl.Record[numbered]) error {
				err := noteTyped(ctx, tx, records)
				if err == nil && calls.Add(1)%4 == 0 {
					_, err = tx.Exec(ctx, `SELECT pg_terminate_backend(pg_backend_pid())`)
				}
				return err
			}}
			r.send(1, last/2)
			r.topic.Produce(broker.Record{Key: []byte("1")}, broker.Record{Value: []byte(`{"n":"x"}`)})
			r.send(last/2+1, last)
			must(t, r.drain())
			r.awaitOnce("seen", last)
			r.DB.Expect(`SELECT count(*) FROM l`, fmt.Sprint(last*len(c.tables)))
			r.DB.Expect(`SELECT code, reason LIKE 'field N: %' FROM kafka_dead_letters`, "invalid_value|t")
		})
	}
}

func TestATypedHookGetsWhatHandleMadeAndNoRejectedRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.DB.Exec(`CREATE TABLE seen (n bigint, rows text, header text, "offset" int); ALTER TABLE l ADD CHECK (n <> 30)`)
	r.config.Handler = etl.Typed[numbered]{
		Handle: func(_ context.Context, r *etl.Record[numbered]) ([]etl.Row, error) {
			switch r.Value.N *= 10; r.Value.N {
			case 20:
				return nil, nil
			case 40:
				return nil, etl.Rejectf("forty", "no")
			}
			return []etl.Row{{Table: "l", Value: r.Value}, {Table: "l", Value: map[string]any{"n": -r.Value.N}}}, nil
		},
		Hook: func(ctx context.Context, tx etl.Tx, records []*etl.Record[numbered]) error {
			for _, r := range records {
				if r.Value.N == 50 {
					return etl.Rejectf("fifty", "no")
				}
				_, err := tx.Exec(ctx, `INSERT INTO seen VALUES ($1, $2, $3, $4)`, r.Value.N, fmt.Sprint(r.Rows), r.Headers[0].Key, r.Offset)
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	for n := 1; n <= 6; n++ {
		r.topic.Produce(broker.Record{Value: fmt.Appendf(nil, `{"n":%d}`, n), Headers: []kafka.Header{{Key: fmt.Sprint("h", n)}}})
	}
	must(t, r.drain())
	r.DB.Expect(`SELECT n FROM l ORDER BY n`, "-60", "-10", "10", "60")
	r.DB.Expect(`TABLE seen ORDER BY n`,
		"10|[{l {10} false} {l map[n:-10] false}]|h1|0", "20|[]|h2|1", "60|[{l {60} false} {l map[n:-60] false}]|h6|5")
	r.DB.Expect(`SELECT code FROM kafka_dead_letters ORDER BY "offset"`, "check_violation", "forty", "fifty")
	r.DB.Expect(`SELECT applied, skipped FROM kafka_offsets`, "2|1")
}

func TestATombstoneNeverPassesForAZeroValue(t *testing.T) {
	t.Parallel()
	deleteByKey := etl.Typed[*numbered]{Handle: func(_ context.Context, r *etl.Record[*numbered]) ([]etl.Row, error) {
		if r.Value != nil {
			return []etl.Row{{Table: "l", Value: r.Value}}, nil
		}
		var key numbered
		err := r.DecodeKey(&key.N)
		return []etl.Row{{Table: "l", Value: key, Delete: true}}, err
	}}
	plain, hookOnly := etl.Typed[numbered]{Handle: oneRow[numbered]("l")}, etl.Typed[numbered]{Hook: noteTyped}
	for name, c := range map[string]struct {
		handler etl.Handler
		table   etl.Table
		want    string
	}{
		"a pointer is nil":    {deleteByKey, etl.Table{Name: "l", Mode: "upsert"}, "{2}|{missing_key}|NULL"},
		"it could delete":     {plain, etl.Table{Name: "l", Mode: "upsert"}, "{1,2}|{undeliverable_delete,undeliverable_delete}|NULL"},
		"it could not delete": {plain, etl.Table{Name: "l"}, "{1,2}|NULL|NULL"},
		"the mapping deletes": {hookOnly, etl.Table{Name: "l", Mode: "upsert"}, "{2}|NULL|{1,2}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.DB.Exec(createSeen + `; ALTER TABLE l ADD PRIMARY KEY (n)`)
			r.config.Handler, r.config.Tables = c.handler, []etl.Table{c.table}
			r.send(1, 2)
			r.topic.Produce(broker.Record{Key: []byte("1")}, broker.Record{})
			must(t, r.drain())
			r.DB.Expect(`SELECT (SELECT array_agg(n ORDER BY n) FROM l), (SELECT array_agg(code) FROM kafka_dead_letters),
				(SELECT array_agg(n ORDER BY n) FROM seen)`, c.want)
		})
	}
}

func TestARowsFieldsAreNamedAsPgxNamesThem(t *testing.T) {
	t.Parallel()
	type Audit struct{ CreatedBy, Note string }
	type Extra struct{ Plan string }
	type user struct {
		Audit
		*Extra
		UserID int
		Email  string      `db:"address"`
		Secret string      `db:"-"`
		Note   *string     // hides Audit's
		Credit json.Number `db:",omitzero"`
		Tags   []string
	}
	r := newRig(t, 1)
	r.DB.Exec(`CREATE TABLE users (user_id int, address text, created_by text, note text, plan text DEFAULT 'free',
		credit numeric DEFAULT 5, rest jsonb)`)
	r.config.Tables = []etl.Table{{Name: "users"}}
	r.config.Tables[0].UnknownFields.Into = "rest"
	r.config.Handler = etl.Typed[user]{Handle: oneRow[user]("users")}
	r.topic.Send(`{"user_id":1,"email":"a@b","secret":"s","createdBy":"me","note":"n","plan":"pro","credit":0.10,"tags":["x"]}`, `{"userId":2}`)
	must(t, r.drain())
	r.DB.Expect(`TABLE users ORDER BY 1`, `1|a@b|me|n|pro|0.10|{"Tags": ["x"]}`, `2|||NULL|free|5|{"Tags": null}`)
}

type panicsAsJSON struct{}

func (panicsAsJSON) MarshalJSON() ([]byte, error) { panic("secret") }

func TestARowThatIsTheProgramsFaultHolds(t *testing.T) {
	t.Parallel()
	for want, row := range map[string]etl.Row{
		"Value is int":               {Table: "l", Value: 7},
		"Value is <nil>":             {Table: "l"},
		"Value is *library.numbered": {Table: "l", Value: (*numbered)(nil)},
		"Value is struct { n int }":  {Table: "l", Value: struct{ n int }{1}},
		"is not among":               {Table: "other", Value: numbered{}},
		"panicked with a string":     {Table: "l", Value: map[string]any{"other": panicsAsJSON{}}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.config.Handler = etl.Typed[numbered]{Handle: func(context.Context, *etl.Record[numbered]) ([]etl.Row, error) {
				return []etl.Row{row}, nil
			}}
			r.send(1, 1)
			if err := r.drain(); !errors.Is(err, etl.ErrHeld) || !strings.Contains(r.log.String(), want) {
				t.Errorf("got %v, want a hold that says %q", err, want)
			}
		})
	}
}

func TestAHandlerIsCheckedByNew(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]etl.Config{
		"needs Handle":       {Handler: etl.Typed[numbered]{}},
		"place of Transform": {Handler: etl.Typed[numbered]{Hook: noteTyped}, Transform: func(context.Context, *etl.Message) error { return nil }},
		"so has the Config":  {Handler: etl.Typed[numbered]{Hook: noteTyped}, Hook: noteSeen},
	} {
		if _, err := etl.New(nil, config); !errors.Is(err, etl.ErrSetup) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
