package main

import (
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestVerifySeesEveryDifference(t *testing.T) {
	db := postgres.New(t)
	db.Exec(`CREATE TABLE t (a int, b text)`)
	want := contents{}
	want.expectRow("t", "1", "x")
	want.expectRow("t", "2", null)
	for rows, right := range map[string]bool{
		`(2, NULL), (1, 'x')`:           true,
		`(1, 'x')`:                      false,
		`(1, 'x'), (1, 'x'), (2, NULL)`: false,
		`(1, 'x'), (2, '')`:             false,
		`(1, NULL), (2, 'x')`:           false,
	} {
		db.Exec(`TRUNCATE t; INSERT INTO t VALUES ` + rows)
		if err := want.verify(t.Context(), &database{Pool: db.Pool}); (err == nil) != right {
			t.Errorf("%s: got %v", rows, err)
		}
	}
}

func TestReport(t *testing.T) {
	opts, err := parseFlags([]string{"-workloads", "append,transform,sparse"})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := (results{
		throughput: map[string][]throughput{
			"append":    {{rate: 9e5, ceiling: 1e6, peakMiB: 300}, {rate: 1e5, ceiling: 1e6}, {rate: 3e5, ceiling: 1e6}},
			"transform": {{rate: 5e4}},
			"sparse":    {{rate: 1e5}},
		},
		delays: []delays{{p99: 10 * time.Millisecond, restart: time.Second}, {p99: 20 * time.Millisecond, restart: 2 * time.Second}},
	}).report(&out, opts); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"append 300k 1000k", "30% of ceiling 40%: MISSED", "60% of append, in rows 50%: met", "50% of upsert, which was not run",
		"300 MiB target 256 MiB: MISSED", "p99 latency 15.0 ms", "target 25ms: met", "restart 1500.0 ms target 1s: MISSED",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{"-workloads=apend": `"apend"`, "-runs=0": "-runs", "append": `"append"`} {
		if _, err := parseFlags([]string{args}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", args, err, want)
		}
	}
}
