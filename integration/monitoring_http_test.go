package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/relay"
	"github.com/lockstep/lockstep/internal/admin"
)

// withHTTP is a line of configuration that serves on any free port.
const withHTTP = "http: {listen: '127.0.0.1:0'}\n"

// A served is a lockstep that answers HTTP.
type served struct {
	*harness.Process
	t       *testing.T
	address string
}

func awaitServed(t *testing.T, process *harness.Process) served {
	t.Helper()
	return served{process, t, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(process.AwaitLog("serving HTTP"))}
}

func (s served) request(method, host, path string) (code int, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+path, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.Host = host
	response, err := (&http.Client{Timeout: daemon.Patience}).Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func (s served) get(path string) (code int, body string) {
	s.t.Helper()
	return s.request(http.MethodGet, s.address, path)
}

// await waits until path answers with a code and a body that has all the parts.
func (s served) await(path string, want int, parts ...string) (body string) {
	s.t.Helper()
	harness.Await(s.t, func() error {
		var code int
		if code, body = s.get(path); code != want {
			return fmt.Errorf("%s answered %d, want %d:\n%s", path, code, want, body)
		}
		return mentionsEach(body, parts...)
	})
	return body
}

func TestReadinessFollowsAHold(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`ALTER TABLE l ADD CONSTRAINT small CHECK (n < 3)`)
	lockstep := awaitServed(t, env.Run(withHTTP+"errors: {on_bad_record: hold}\n"+intoL))
	lockstep.await("/readyz", http.StatusOK)

	topic.Produce(numbered(0, 1, 3)...)
	lockstep.await("/readyz", http.StatusServiceUnavailable, topic.Name+"/0 at offset 2", "bad_record", "check_violation", "--reject-through 2")
	lockstep.await("/healthz", http.StatusOK)
	lockstep.await("/status", http.StatusOK, `"ready":false`, `"reason":"bad_record"`)

	env.DB.Exec(`ALTER TABLE l DROP CONSTRAINT small`)
	lockstep.await("/readyz", http.StatusOK)
	awaitOnce(env, 3)
}

func TestAWaitForAParentRowIsReady(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DB.Exec(`CREATE TABLE parents (n bigint PRIMARY KEY); ALTER TABLE l ADD FOREIGN KEY (n) REFERENCES parents`)
	topic.Send(`{"n":1}`)
	lockstep := awaitServed(t, env.Run(withHTTP+"errors: {foreign_key_wait: 1h}\n"+intoL))
	lockstep.await("/status", http.StatusOK, `"reason":"foreign_key_wait"`)
	lockstep.await("/readyz", http.StatusOK)
}

func TestAStandbyIsReadyAndKnowsTheOwner(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Send(`{"n":1}`, `{"n":"one"}`)
	standby := awaitServed(t, env.Run(withHTTP+intoL))
	env.DB.Await(`SELECT sum(rejected) FROM kafka_offsets`, "1")
	owner := env.Run(intoL)
	standby.awaitMetrics(map[string]float64{`lockstep_partitions{phase="standby"}`: 2})
	standby.await("/readyz", http.StatusOK)
	if _, metrics := standby.get("/metrics"); strings.Contains(metrics, "lockstep_lag_records{") {
		t.Error("the standby reports its owner's lag")
	}

	harness.Await(t, func() error {
		var status struct {
			Group  string
			Stored struct{ Value admin.Status }
		}
		_, body := standby.get("/status")
		if err := json.Unmarshal([]byte(body), &status); err != nil {
			return err
		}
		stored, letters := status.Stored.Value, env.DB.Text(`SELECT code FROM kafka_dead_letters`)
		if status.Group != env.Group || len(stored.Partitions) != 2 || stored.DeadLetters[letters] != 1 ||
			!strings.HasSuffix(stored.Partitions[0].Owner, fmt.Sprintf(":%d", owner.PID())) {
			return fmt.Errorf("the status is %s", body)
		}
		return nil
	})
}

func TestHTTPAnswersWhileTheDatabaseHangs(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	link := throughProxy(t, env)
	env.DatabaseURL += "&connect_timeout=1"
	stall := link.Obstruct("", relay.Stall)
	lockstep := awaitServed(t, env.Run(withHTTP+intoL))
	lockstep.await("/healthz", http.StatusOK)
	lockstep.await("/readyz", http.StatusServiceUnavailable, "checks have not passed", "cannot reach Postgres")
	lockstep.await("/status", http.StatusOK, `"value":null`, `"error":"cannot reach Postgres`)
	lockstep.awaitMetrics(map[string]float64{"lockstep_running": 0})

	stall.Remove()
	lockstep.await("/readyz", http.StatusOK)
	lockstep.awaitMetrics(map[string]float64{"lockstep_running": 1})
}

func TestHTTPIsReadOnlyAndLocal(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	plain := awaitServed(t, env.Run(withHTTP+intoL))
	profiled := awaitServed(t, env.Run("http: {listen: '127.0.0.1:0', pprof: true}\n"+intoL))
	for _, c := range []struct {
		lockstep           served
		method, host, path string
		want               int
	}{
		{plain, "GET", "localhost:8080", "/", 200},
		{plain, "GET", "[::1]:9464", "/status", 200},
		{plain, "GET", "lockstep.example", "/", 403},
		{plain, "GET", "localhost.example", "/status", 403},
		{plain, "GET", "127.0.0.1.example:9464", "/history", 403},
		{plain, "GET", "lockstep.example", "/metrics", 200},
		{plain, "GET", "lockstep.example", "/healthz", 200},
		{plain, "POST", "localhost", "/status", 405},
		{plain, "DELETE", "localhost", "/", 405},
		{plain, "GET", "localhost", "/debug/pprof/heap", 404},
		{profiled, "GET", "localhost", "/debug/pprof/heap", 200},
		{profiled, "GET", "lockstep.example", "/debug/pprof/heap", 403},
		{profiled, "GET", "localhost", "/debug/pprof/cmdline", 404},
	} {
		if code, _ := c.lockstep.request(c.method, c.host, c.path); code != c.want {
			t.Errorf("%s %s as %s answered %d, want %d", c.method, c.path, c.host, code, c.want)
		}
	}
}

func TestTheListenAddress(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	noFile := []string{"run", "--group", env.Group, "--brokers", env.Brokers, "--topic", topic.Name, "--database", env.DatabaseURL, "--table", "l"}
	env.Vars = []string{"LOCKSTEP_HTTP_LISTEN=127.0.0.1:0"}
	first := awaitServed(t, env.Start(noFile...))
	first.await("/healthz", http.StatusOK)

	// The file wins over the variable.
	log := env.Run("http: {listen: '9464'}\n" + intoL).ExpectExit(2).Log()
	expectWords(t, log, ".yaml:", "http.listen", "such as 127.0.0.1:9464")
	env.Vars = []string{"LOCKSTEP_HTTP_LISTEN="}
	if log := env.Start(append(noFile, "--until", "latest")...).ExpectExit(0).Log(); strings.Contains(log, "serving HTTP") {
		t.Errorf("HTTP is not off:\n%s", log)
	}
}
