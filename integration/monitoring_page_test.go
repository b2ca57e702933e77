package integration

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// browse returns the document at path as headless Chromium has it, once its scripts have run.
func (s served) browse(path string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), daemon.Patience)
	defer cancel()
	// Not t.TempDir: the browser's children may write there after it has exited.
	profile, err := daemon.TempDir("chromium")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(profile.Remove)
	browser := exec.CommandContext(ctx, "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--user-data-dir="+profile.Path,
		"--enable-logging=stderr", "--virtual-time-budget=900", "--dump-dom", "http://"+s.address+path)
	if os.Geteuid() == 0 {
		browser.Args = append(browser.Args, "--no-sandbox")
	}
	var log strings.Builder
	browser.Stderr = &log
	document, err := browser.Output()
	if err != nil {
		s.t.Fatalf("running chromium, of the package of that name: %v\n%s", err, &log)
	}
	// Script errors and refusals by the content security policy.
	if complaints := regexp.MustCompile(`.*:CONSOLE.*`).FindAllString(log.String(), -1); complaints != nil {
		s.t.Errorf("the console has:\n%s", strings.Join(complaints, "\n"))
	}
	return string(document)
}

// pageText is what a reader sees of a document, with one space between its pieces.
func pageText(document string) string {
	return html.UnescapeString(strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(document, " ")), " "))
}

func TestThePageHealthyThenHeld(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Group = `<img src=x onerror=alert(1)>&amp;` + env.Group
	const table = `"<marquee>l</marquee>"`
	env.DB.Exec(`
		CREATE TABLE ` + table + ` (n bigint CHECK (n > 0)) PARTITION BY RANGE (n);
		CREATE TABLE low PARTITION OF ` + table + ` FOR VALUES FROM (MINVALUE) TO (2000)`)
	topic := env.Topic(3)
	lockstep := awaitServed(t, env.Run(withHTTP+`tables: [{name: '`+table+`'}]`))
	lockstep.await("/readyz", http.StatusOK)
	topic.Produce(numbered(1, 0, 1233)...)
	lockstep.await("/status", http.StatusOK, `"check_violation":1`, `"applied":1233,"skipped":0,"rejected":1,"record_time"`)
	lockstep.await("/history", http.StatusOK, `"lag_records":0`)
	owner := env.DB.Text(`SELECT instance FROM lockstep_leases`)

	harness.Await(t, func() error {
		healthy := lockstep.browse("/")
		if lines := strings.Count(healthy, `class="line" d="M`); lines != 3 {
			return fmt.Errorf("%d of 3 plots have a line at the first load:\n%s", lines, healthy)
		}
		return mentionsEach(pageText(healthy), "Lockstep "+env.Group+" Healthy", topic.Name+"/1 reading "+owner+" 1,234 0 – 1",
			"applied 1,233", "check_violation 1", owner+" 3 partitions")
	})

	topic.Produce(append(numbered(1, 2000, 2000), numbered(2, 2001, 2001)...)...)
	lockstep.await("/readyz", http.StatusServiceUnavailable, "2 of 3")
	held := lockstep.browse("/?filter=held")
	top, rest, _ := strings.Cut(pageText(held), "Throughput")
	expectWords(t, top, "2 partitions held", topic.Name+"/1 is held at offset 1234", table, "create the table's partition",
		"1 more partition ("+topic.Name+"/2)")
	expectWords(t, rest, "Partitions 2 of 3", topic.Name+"/2 held")
	if strings.Contains(held, "<marquee") || strings.Count(held, "<img") != 1 {
		t.Errorf("a name became markup:\n%s", held)
	}
}

func TestThePageMayLoadOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	response, err := http.Get(fmt.Sprintf("http://%s/", awaitServed(t, env.Run(withHTTP+intoL)).address))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	policy := response.Header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none';") || regexp.MustCompile(`unsafe|[*:]`).MatchString(policy) {
		t.Errorf("the policy is %q", policy)
	}
}
