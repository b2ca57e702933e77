package integration

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

// A fleet is a folder of pipelines. Each has a topic, a group and a table with no key, all its own.
type fleet struct {
	*harness.Env
	t      *testing.T
	folder string
	topics map[string]*broker.Topic
}

func newFleet(t *testing.T, names ...string) *fleet {
	f := &fleet{harness.New(t), t, t.TempDir(), map[string]*broker.Topic{}}
	for _, name := range names {
		f.add(name)
	}
	return f
}

func (f *fleet) add(name string) {
	f.DB.Exec(`CREATE TABLE ` + name + ` (n bigint, m bigint)`)
	f.topics[name] = f.Topic(2)
	f.write(name, "")
}

func (f *fleet) path(name string) string { return filepath.Join(f.folder, name+".yaml") }

// write saves a pipeline's file, whose table has some more settings.
func (f *fleet) write(name, entry string, lines ...string) {
	f.save(name, f.text(name, entry, lines...))
}

func (f *fleet) text(name, entry string, lines ...string) string {
	config, err := os.ReadFile(f.Config(fmt.Sprintf("group: %s_%s\nkafka: {topics: [%s]}\ntables: [{name: %[2]s, %[4]s}]\n%s%s",
		f.Group, name, f.topics[name].Name, entry, withHTTP, strings.Join(lines, "\n"))))
	expectNoError(f.t, err)
	return string(config)
}

// save replaces the file at once, since a reload may be reading it.
func (f *fleet) save(name, text string) {
	draft := filepath.Join(f.folder, ".draft")
	expectNoError(f.t, os.WriteFile(draft, []byte(text), 0o644))
	expectNoError(f.t, os.Rename(draft, f.path(name)))
}

func (f *fleet) run() served { return awaitServed(f.t, f.Start("run", "-c", f.folder)) }

func (f *fleet) send(name string, from, to int) {
	f.topics[name].Produce(numbered(int32(to%2), from, to)...)
}

func (f *fleet) awaitOnce(name string, last int) {
	f.t.Helper()
	f.DB.Await(`SELECT count(*), count(DISTINCT n), max(n) FROM `+name, fmt.Sprintf("%d|%[1]d|%[1]d", last))
}

// owners changes whenever the pipeline starts again.
func (f *fleet) owners(name string) string {
	return f.DB.Text(`SELECT string_agg(DISTINCT owner::text, ',') FROM kafka_offsets WHERE consumer_group = '` + f.Group + `_` + name + `'`)
}

func (s served) reload() { expectNoError(s.t, syscall.Kill(s.PID(), syscall.SIGHUP)) }

func TestPipelinesShareAProcessAndNoTrouble(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "good", "held", "mistyped", "tableless")
	f.write("held", "", "errors: {on_bad_record: hold}")
	f.write("mistyped", "mod: upsert")
	f.save("twin", f.text("good", ""))
	f.save("good_test", "tests: []")
	f.DB.Exec(`DROP TABLE tableless`)
	f.topics["held"].Send(`{"n":"one"}`)
	lockstep := f.run()

	f.send("good", 1, 5)
	f.awaitOnce("good", 5)
	lockstep.await("/readyz", http.StatusServiceUnavailable,
		"held: not ready", "bad_record", "mistyped.yaml:", "tableless.yaml:", "twin.yaml:", "a group of its own")
	lockstep.await("/pipelines/good/readyz", http.StatusOK)
	lockstep.await("/pipelines/held/status", http.StatusOK, `"reason":"bad_record"`)
	lockstep.await("/pipelines/absent/status", http.StatusNotFound)
	lockstep.await("/metrics", http.StatusOK, `lockstep_records_total{fate="applied",pipeline="good"} 5`,
		`lockstep_file_refused{pipeline="good"} 0`, `lockstep_file_refused{pipeline="mistyped"} 1`)

	status := f.Start("status", "-c", f.folder).ExpectExit(exitSetup)
	expectWords(t, status.Stdout()+status.Log(), "_good: running", "HELD", "mistyped.yaml:")
	check := f.Start("check", "-c", f.folder).ExpectExit(exitSetup)
	expectWords(t, check.Stdout(), "mistyped.yaml:", "a group of its own", "tableless")

	// A reload starts what can now run, and stops what is gone.
	f.write("mistyped", "")
	f.DB.Exec(`CREATE TABLE tableless (n bigint)`)
	for _, name := range []string{"twin", "held"} {
		expectNoError(t, os.Remove(f.path(name)))
	}
	lockstep.reload()
	lockstep.await("/readyz", http.StatusOK)
	f.DB.Await(`SELECT count(*) FROM lockstep_leases`, "3")
	if lockstep.Term() != 0 {
		t.Error("the stop was not clean")
	}
}

func TestAReloadReplacesOnlyWhatHasChangedAndPasses(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "same", "edited")
	lockstep := f.run()
	for name := range f.topics {
		f.send(name, 1, 2)
		f.awaitOnce(name, 2)
	}
	same, edited := f.owners("same"), f.owners("edited")

	for entry, complaint := range map[string]string{"mod: upsert": "tables[0].mod", "columns: {absent: value.n}": "tables[0].columns.absent"} {
		f.write("edited", entry)
		lockstep.reload()
		lockstep.await("/pipelines/edited/readyz", http.StatusOK, complaint)
	}
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	expectNoError(t, err)
	defer silent.Close()
	f.save("edited", strings.Replace(f.text("edited", ""), f.Brokers, silent.Addr().String(), 1))
	lockstep.reload()
	lockstep.await("/pipelines/edited/readyz", http.StatusOK, "cannot start yet")
	f.send("edited", 3, 4)
	f.awaitOnce("edited", 4)
	if f.owners("edited") != edited {
		t.Error("a refused file has restarted its pipeline")
	}

	f.save("same", "# Only a comment.\n"+f.text("same", ""))
	f.write("edited", "columns: {m: value.n * 2}")
	f.add("added")
	lockstep.reload()
	lockstep.AwaitLog("reloaded", "edited")
	f.send("edited", 5, 6)
	f.send("added", 1, 2)
	f.awaitOnce("edited", 6)
	f.awaitOnce("added", 2)
	f.DB.Expect(`SELECT sum(m) FROM edited`, "22")
	if f.owners("same") != same {
		t.Error("an unchanged pipeline has restarted")
	}
}

func TestASingleFileReloadsToo(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "only_one")
	lockstep := awaitServed(t, f.Start("run", "-c", f.path("only_one")))
	lockstep.await("/readyz", http.StatusOK)
	f.save("only_one", "tables: [")
	lockstep.reload()
	lockstep.await("/metrics", http.StatusOK, "lockstep_file_refused 1", "lockstep_running 1")
	f.write("only_one", "columns: {m: '7'}")
	lockstep.reload()
	lockstep.AwaitLog("reloaded")
	f.send("only_one", 1, 1)
	f.DB.Await(`SELECT n, m FROM only_one`, "1|7")
}

func TestSeveralFilesRunToTheirEnds(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "a", "b")
	f.send("a", 1, 3)
	f.send("b", 1, 4)
	both := []string{"-c", f.path("a"), "-c", f.path("b")}
	expectWords(t, f.Start(append(both, "run", "--until", "latest")...).ExpectExit(0).Stdout(), "7 applied")
	f.awaitOnce("a", 3)
	f.awaitOnce("b", 4)
	expectWords(t, f.Start(append(both, "status", "--json")...).ExpectExit(0).Stdout(), `"pipeline": "a"`, `"pipeline": "b"`)
	expectWords(t, f.Start(append(both, "check")...).ExpectExit(0).Stdout(), "Ready to run")
	expectWords(t, f.Start(append(both, "offsets", "show")...).ExpectExit(exitSetup).Log(), "for one pipeline")

	f.DB.Exec(`DROP TABLE a, b`)
	expectWords(t, f.Start(append(both, "run")...).ExpectExit(exitSetup).Log(), "lockstep: "+f.path("a"), "lockstep: "+f.path("b"))
}

func TestANewInstanceWaitsForTheOldOnesPort(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	old := awaitServed(t, env.Run(withHTTP+intoL))
	old.await("/readyz", http.StatusOK)
	successor := env.Run(fmt.Sprintf("http: {listen: %q}\n", old.address) + intoL)
	successor.AwaitLog("is in use")
	successor.AwaitLog("claimed")
	old.Term()
	topic.Produce(numbered(0, 1, 3)...)
	awaitServed(t, successor).await("/metrics", http.StatusOK, `lockstep_records_total{fate="applied"} 3`)
}

func TestTheManualsCommandsForSeveralPipelinesWork(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "orders")
	expectNoError(t, os.Symlink(f.folder, filepath.Join(f.Dir, "pipelines")))
	for _, line := range regexp.MustCompile(`(?m)^lockstep ([^#\n]*)`).FindAllStringSubmatch(shipped(t, "docs/pipelines.md"), -1) {
		process := f.Start(strings.Fields(strings.Replace(line[1], "--topic orders", "--topic "+f.topics["orders"].Name, 1))...)
		if strings.HasPrefix(line[1], "run") {
			process.AwaitLog("started")
		} else {
			process.ExpectExit(0)
		}
	}
	f.send("orders", 1, 2)
	f.awaitOnce("orders", 2)
}
