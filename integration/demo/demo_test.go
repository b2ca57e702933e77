package main

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestMain(m *testing.M) { postgres.Main(m) }

// A follower is a reader of the demo's output who opens its link at once.
type follower struct {
	strings.Builder
	sawPage bool
}

func (f *follower) Write(text []byte) (int, error) {
	if link := regexp.MustCompile(`http://\S+`).Find(text); link != nil {
		if response, err := http.Get(string(link)); err == nil {
			defer response.Body.Close()
			f.sawPage = response.StatusCode == http.StatusOK
		}
	}
	return f.Builder.Write(text)
}

func TestDemo(t *testing.T) {
	// Not t.TempDir, which PostgreSQL cannot enter when the test runs as root.
	tmp, err := os.MkdirTemp("", "lockstep-demo-test-")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(tmp, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", tmp)

	var out follower
	if err := run(t.Context(), &out, 3, time.Millisecond); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	figure := func(name string) int {
		match := regexp.MustCompile(`(?m)^  ` + name + ` +(\d+)$`).FindStringSubmatch(out.String())
		if match == nil {
			t.Fatalf("no figure for %s:\n%s", name, &out)
		}
		n, _ := strconv.Atoi(match[1])
		return n
	}
	produced := figure("produced")
	bad := (produced + badEvery - 1) / badEvery
	if strings.Count(out.String(), "kill -9") != 3 || figure("dead-lettered") != bad || figure("stored") != produced-bad {
		t.Errorf("want 3 kills, %d dead letters and the rest stored:\n%s", bad, &out)
	}
	if _, verdict, _ := strings.Cut(out.String(), "$ lockstep verify\n"); !strings.Contains(verdict, "equal") {
		t.Errorf("the demo does not end with a verdict:\n%s", &out)
	}
	if !out.sawPage {
		t.Errorf("the demo does not point to the page:\n%s", &out)
	}
	if err := os.Remove(tmp); err != nil {
		t.Errorf("the demo did not clean up: %v", err)
	}
}

func TestCountSeesLossAndDuplicates(t *testing.T) {
	db := postgres.New(t)
	db.Exec(`CREATE TABLE orders AS SELECT unnest('{1,1,2}'::bigint[]) AS id;
		CREATE TABLE kafka_dead_letters AS SELECT unnest('{2,3}'::bytea[]) AS key`)
	got, err := count(t.Context(), db.Pool, 5)
	if want := (counts{produced: 5, stored: 3, deadLettered: 2, duplicated: 2, lost: 2}); err != nil || got != want {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
	if got.report(io.Discard) == nil {
		t.Error("the report calls that a success")
	}
}
