package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

// A walkthrough runs the examples of a page, section by section, on a table
// sales. The test fails if it leaves one out.
type walkthrough struct {
	*harness.Env
	t        *testing.T
	topic    *broker.Topic
	sections map[string]string
}

const intoSales = `tables: [{name: sales}]`

func newWalkthrough(t *testing.T, page string) *walkthrough {
	w := &walkthrough{t: t, sections: map[string]string{}}
	for section := range strings.SplitSeq(shipped(t, "docs/"+page), "\n## ") {
		if title, _, _ := strings.Cut(section, "\n"); fencedExample.MatchString(section) {
			w.sections[title] = section
		}
	}
	t.Cleanup(func() {
		for title := range w.sections {
			t.Errorf("the examples under %q were not run", title)
		}
	})
	w.restart()
	return w
}

// restart goes on with an empty database and topic.
func (w *walkthrough) restart() {
	w.Env = harness.New(w.t)
	w.DB.Exec(`CREATE TABLE sales (n bigint CHECK (n > 0), sold_at timestamptz)`)
	w.topic = w.Topic(1, "retention.ms=-1")
	w.configure("lockstep.yaml", intoSales)
}

func (w *walkthrough) configure(name, config string) {
	if err := os.Rename(w.Config(config), filepath.Join(w.Dir, name)); err != nil {
		w.t.Fatal(err)
	}
}

// follow runs a section with some words replaced, and returns what it prints.
func (w *walkthrough) follow(title string, oldNew ...string) (output string) {
	w.t.Helper()
	section, found := w.sections[title]
	if delete(w.sections, title); !found {
		w.t.Fatalf("the page has no examples under %q", title)
	}
	section = strings.NewReplacer(append(oldNew, "orders", w.topic.Name)...).Replace(section)
	for _, example := range fencedExample.FindAllStringSubmatch(section, -1) {
		switch language, name, text := example[1], example[2], example[3]; language {
		case "sql":
			w.DB.Exec(text)
		case "yaml":
			w.configure(name, text)
		default:
			shell := exec.CommandContext(w.t.Context(), language, "-ec", `lockstep() { "$BINARY" "$@"; }; `+text)
			shell.Dir, shell.Env = w.Dir, append(os.Environ(), "BINARY="+harness.Binary(w.t), "BROKERS="+w.Brokers, "DATABASE_URL="+w.DatabaseURL)
			printed, err := shell.CombinedOutput()
			if output += string(printed); err != nil {
				w.t.Fatalf("%s%v: %s", text, err, printed)
			}
		}
	}
	return output
}

func (w *walkthrough) expectSales(want string) {
	w.t.Helper()
	w.DB.Await(`SELECT string_agg(n::text, ' ' ORDER BY n) FROM sales`, want)
}

func TestReplayManual(t *testing.T) {
	t.Parallel()
	w := newWalkthrough(t, "replay.md")
	for i, day := range []string{"2025-12-31", "2026-01-01", "2026-01-31", "2026-02-01"} {
		at, _ := time.Parse(time.DateOnly, day)
		w.topic.Produce(broker.Record{Timestamp: at, Value: []byte(`{"n":` + "1234"[i:i+1] + `,"sold_at":"` + day + `T00:00:00Z"}`)})
	}
	w.Drain(intoSales)
	expectWords(t, w.follow("Look", "2026-02-01T09:00:00Z", databaseNow(w.Env)), "start", positionJSON(w.topic, 4)+"\n"+positionJSON(w.topic, 4))
	expectWords(t, w.follow("Read a range again"), "reads 1 again")

	w.follow("Copy a range into another table", "group: january", "group: "+broker.UniqueName("january"))
	w.DB.Expect(`SELECT n FROM january_sales ORDER BY n`, "2", "3")

	w.DB.Exec(`UPDATE kafka_offsets SET cluster_id = 'former'`)
	expectWords(t, w.follow("Move to another cluster"), "another log", "Done.")
}

func TestMovingInManual(t *testing.T) {
	t.Parallel()
	w := newWalkthrough(t, "moving-in.md")
	takeOver := func(title string, oldNew ...string) {
		w.follow(title, oldNew...)
		w.Drain(intoSales)
		w.expectSales("4 5")
	}
	w.topic.Produce(numbered(0, 1, 5)...)
	former := joinAsFormerJob(t, w.topic)
	former.consume(3)
	former.stop()
	takeOver("From a consumer group or Kafka Connect", "connect-sales-sink", former.group)

	w.restart()
	w.topic.Produce(numbered(0, 1, 5)...)
	writeCheckpoint(t, filepath.Join(w.Dir, "checkpoints", "sales"), 0, positionJSON(w.topic, 3))
	takeOver("From a Spark checkpoint")

	w.restart()
	w.topic.Produce(numbered(0, 1, 5)...)
	takeOver("From a table of offsets")
}

func TestDeadLettersManual(t *testing.T) {
	t.Parallel()
	w := newWalkthrough(t, "dead-letters.md")
	w.topic.Send(`{"n":three}`, `{"n":-1}`, `{`, `{"n":4}`)
	w.Drain(intoSales)
	expectWords(t, w.follow("Look"), "2 invalid_json, 1 check_violation", `"code": "check_violation"`, `{"n":three}`)
	w.follow("Retry")
	w.expectSales("-1 3 4")
	w.follow("Discard")
	w.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")

	w.DB.Exec(`
		INSERT INTO kafka_dead_letters (consumer_group, topic, partition, "offset", topic_id, leader_epoch, key, value, headers, code, reason)
		SELECT consumer_group, topic, 0, 0, '', 0, 'customer-7', 'ada@example.com', '{}', 'invalid_json', '' FROM kafka_offsets`)
	expectWords(t, w.follow("Erase one person"), "In all: 1 invalid_json", "delete 1 invalid_json")

	const holding = intoSales + "\nerrors: {on_bad_record: hold}"
	w.topic.Send(`[`, `{"n":5}`)
	w.Run(holding, "--until", "latest").ExpectExit(3)
	w.follow("End a hold")
	w.Drain(holding)

	w.topic.Send(`{"n":6}`, `{"n":7}`)
	w.topic.DeleteRecords(0, 7)
	service := w.Run(intoSales)
	awaitHold(w.Env, "data_loss")
	service.Term()
	w.follow("Accept lost data")

	dead := broker.NewNamedTopic(t, w.Brokers, w.topic.Name+".dead", 1)
	w.follow("Relay to a topic")
	w.expectSales("-1 3 4 5 7")
	if relayed := readRelayed(t, dead); len(relayed) != 1 || string(relayed[0].Value) != "[" {
		t.Errorf("relayed %v", relayed)
	}
}
