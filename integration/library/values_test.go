package library

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/etl/source"
)

type (
	mood   string
	level  int
	cents  int64
	parcel struct {
		Weight int `json:"kg"`
	}
)

func (l level) String() string               { return [...]string{"glad", "sad"}[l] }
func (c cents) Value() (driver.Value, error) { return fmt.Sprintf("%d.%02d", c/100, c%100), nil }

// asJSON has a value that pgx takes only once its type is registered, and what should be stored.
type asJSON struct {
	value any
	want  string
}

func TestAValueIsStoredAsPgxWouldStoreIt(t *testing.T) {
	t.Parallel()
	late := time.Date(2026, 3, 1, 23, 30, 0, 123456000, time.FixedZone("", -5*3600))
	id := uuid.MustParse("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
	_, network, _ := net.ParseCIDR("192.0.2.0/24")
	values := map[string][]any{
		"bigint": {int8(-1), uint32(7), uint64(math.MaxInt64), new(5), new(new(6)), (*int)(nil), nil, time.Second,
			pgtype.Int8{Int64: 3, Valid: true}, pgtype.Int8{}, sql.NullInt64{Int64: 4, Valid: true}, sql.Null[int]{V: 2, Valid: true}, "12"},
		"numeric": {0.1, 1e21, math.NaN(), math.Inf(-1), "1.50", json.Number("2.50"), uint64(math.MaxUint64), cents(1999),
			apd.New(1234, -2), pgtype.Numeric{Int: big.NewInt(5), Exp: -3, Valid: true}},
		"real":        {float32(0.1), math.Inf(1), 3},
		"boolean":     {true, new(false), pgtype.Bool{}},
		"text":        {"", "é", mood("x"), level(1), new("p"), []byte("b"), sql.NullString{}, pgtype.Text{String: "t", Valid: true}, id},
		"bytea":       {[]byte{0, 255}, []byte{}, []byte(nil), json.RawMessage("{}")},
		"uuid":        {id, [16]byte(id), id.String(), pgtype.UUID{Bytes: id, Valid: true}, uuid.NullUUID{}},
		"timestamptz": {late, &late, time.Time{}, pgtype.Timestamptz{InfinityModifier: pgtype.Infinity, Valid: true}, sql.NullTime{Time: late, Valid: true}},
		"timestamp":   {late.UTC(), pgtype.Timestamp{Time: late.UTC(), Valid: true}},
		"date":        {late, pgtype.Date{Time: late, Valid: true}},
		"time":        {late, pgtype.Time{Microseconds: 1, Valid: true}},
		"interval":    {90 * time.Minute, -time.Microsecond, pgtype.Interval{Months: 14, Days: -2, Microseconds: 3, Valid: true}},
		"inet":        {netip.MustParseAddr("::1"), netip.MustParsePrefix("192.0.2.1/24"), net.ParseIP("192.0.2.1"), network},
		"macaddr":     {net.HardwareAddr{1, 2, 3, 4, 5, 6}},
		"jsonb": {parcel{2}, &parcel{3}, (*parcel)(nil), map[string]any{"a": []int{1}}, map[string]int(nil), []string{"x"}, `{"a":1}`,
			[]byte(`[1]`), json.RawMessage(`null`), 7, true, late},
		"jsonb[]":       {[]parcel{{1}}},
		"int[]":         {[]int{1}, []int{}, []int(nil), []*int{nil, new(2)}, [][]int32{{1}, {2}}, [2]int{3, 4}, pgtype.FlatArray[int]{5}},
		"text[]":        {[]string{"NULL", `a"b\`, ""}, []mood{"m"}},
		"bytea[]":       {[][]byte{{0}, nil}},
		"uuid[]":        {[]uuid.UUID{id}},
		"timestamptz[]": {[]time.Time{late}},
		"int8range":     {pgtype.Range[int64]{Lower: 1, LowerType: pgtype.Exclusive, UpperType: pgtype.Unbounded, Valid: true}},
		"tstzrange":     {pgtype.Range[time.Time]{Lower: late, Upper: late, LowerType: pgtype.Inclusive, UpperType: pgtype.Inclusive, Valid: true}},
		"point":         {pgtype.Point{P: pgtype.Vec2{X: 1, Y: 2}, Valid: true}},
		"varbit":        {pgtype.Bits{Bytes: []byte{0xa0}, Len: 3, Valid: true}},
		"money":         {cents(150)},
		"mood":          {"glad", mood("sad")},
		"mood[]":        {[]string{"glad"}, asJSON{[]mood{"sad"}, "{sad}"}},
		"hstore":        {pgtype.Hstore{"a": new("b")}, asJSON{map[string]*string{"a": nil}, `"a"=>NULL`}},
		"parcel":        {asJSON{parcel{4}, "(4)"}, asJSON{(*parcel)(nil), ""}},
	}
	r := newRig(t, 1)
	r.DB.Exec(`CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TYPE parcel AS (kg int); CREATE TABLE t (n int, by text)`)
	var rows []etl.Row
	for column, samples := range values {
		r.DB.Exec(fmt.Sprintf(`ALTER TABLE t ADD %q %[1]s`, column))
		for _, value := range samples {
			direct := value
			if unregistered, ok := value.(asJSON); ok {
				value, direct = unregistered.value, pgtype.Text{String: unregistered.want, Valid: unregistered.want != ""}
			}
			if _, err := r.pool.Exec(t.Context(), fmt.Sprintf(`INSERT INTO t (n, by, %q) VALUES ($1, 'pgx', $2)`, column), len(rows), direct); err != nil {
				t.Fatalf("%s: %v", column, err)
			}
			rows = append(rows, etl.Row{Table: "t", Value: map[string]any{"n": len(rows), "by": "handler", column: value}})
		}
	}
	r.config.Tables, r.config.Kafka.Start = []etl.Table{{Name: "t"}}, source.Earliest()
	r.config.Handler = etl.Typed[numbered]{Handle: func(_ context.Context, r *etl.Record[numbered]) ([]etl.Row, error) {
		return rows[r.Value.N:][:1], nil
	}}
	r.send(0, len(rows)-1)
	must(t, r.drain())
	r.DB.Expect(`SELECT reason FROM kafka_dead_letters`)
	r.DB.Expect(`SELECT string_agg(jsonb_strip_nulls(to_jsonb(t))::text, ' ') FROM t GROUP BY n
		HAVING count(*) <> 2 OR count(DISTINCT replace(t::text, by, '')) <> 1`)
	r.DB.Expect(`SELECT count(DISTINCT n) FROM t`, fmt.Sprint(len(rows)))
}

func TestAValueThatItsColumnCannotHoldIsADeadLetter(t *testing.T) {
	t.Parallel()
	values := []any{1.5, uint64(math.MaxUint64), parcel{}, "\xff", true}
	r := newRig(t, 1)
	r.config.Handler = etl.Typed[numbered]{Handle: func(_ context.Context, r *etl.Record[numbered]) ([]etl.Row, error) {
		return []etl.Row{{Table: "l", Value: map[string]any{"n": values[r.Value.N]}}}, nil
	}}
	r.send(0, len(values)-1)
	must(t, r.drain())
	r.DB.Expect(`SELECT code FROM kafka_dead_letters ORDER BY "offset"`,
		"inexact_value", "out_of_range", "invalid_value", "invalid_value", "invalid_value")
}
