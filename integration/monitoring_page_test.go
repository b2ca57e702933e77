package integration

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/browser"
)

// A viewer has a served lockstep's page open in a real browser.
type viewer struct {
	*browser.Tab
	t *testing.T
}

func (s served) browse(path string) viewer {
	v := viewer{browser.New(s.t), s.t}
	v.visit(s, path)
	return v
}

func (v viewer) visit(s served, path string) { v.Open("http://" + s.address + path) }

// await waits until the elements that match a selector show all the parts, and returns their text.
func (v viewer) await(selector string, parts ...string) (text string) {
	v.t.Helper()
	harness.Await(v.t, func() error {
		text = v.Text(selector)
		return mentionsEach(text, parts...)
	})
	return text
}

func (v viewer) expect(what, expression string) {
	v.t.Helper()
	if got := v.Eval(expression); got != "true" {
		v.t.Errorf("want that %s, but %s is %s", what, expression, got)
	}
}

// expectInView checks that the first match of a selector can be seen whole, without scrolling.
func (v viewer) expectInView(selector string) {
	v.t.Helper()
	v.expect(selector+" is in view", fmt.Sprintf(
		`(b => b.width > 0 && b.left >= 0 && b.top >= 0 && b.right <= innerWidth && b.bottom <= innerHeight)(
			document.querySelector(%q).getBoundingClientRect())`, selector))
}

// usePhone narrows the window, which the page must fit.
func (v viewer) usePhone() {
	v.t.Helper()
	v.Resize(390, 844)
	v.expect("the page fits the width", `document.documentElement.scrollWidth <= 390`)
}

// expectStale waits for the page to notice that Lockstep is silent, which must show wherever it is scrolled to.
func (v viewer) expectStale() {
	v.t.Helper()
	v.Eval(`scrollTo(0, 1e6)`)
	v.await("#state", "No answer")
	v.expectInView("#state")
	v.expect("the figures have lost their colour", `getComputedStyle(document.querySelector('main')).filter == 'grayscale(1)'`)
	v.await("#silence", "does not answer", "as of")
}

// typeCommand copies the page's command that has some words into a shell, in another folder than Lockstep's. It must succeed.
func (v viewer) typeCommand(words string, more ...string) string {
	v.t.Helper()
	v.await("code", words)
	command := v.Eval(fmt.Sprintf(`[...document.querySelectorAll('code')].find(e => e.innerText.includes(%q)).innerText`, words))
	shell := exec.Command("sh", "-c", command+" "+strings.Join(more, " "))
	shell.Dir, shell.Env = v.t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(harness.Binary(v.t)))
	printed, err := shell.CombinedOutput()
	if err != nil {
		v.t.Fatalf("%s: %v\n%s", shell, err, printed)
	}
	return string(printed)
}

func TestThePageHealthyThenHeldThenGone(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Group = `<img src=x onerror=alert(1)>&amp;` + env.Group
	const table = `"<marquee>l</marquee>"`
	env.DB.Exec(`
		CREATE TABLE ` + table + ` (n bigint CONSTRAINT positive CHECK (n > 0)) PARTITION BY RANGE (n);
		CREATE TABLE low PARTITION OF ` + table + ` FOR VALUES FROM (MINVALUE) TO (2000)`)
	topic := env.Topic(3)
	lockstep := awaitServed(t, env.Run(withHTTP+`tables: [{name: '`+table+`'}]`))
	page := lockstep.browse("/")
	page.await("header", "Lockstep "+env.Group+" Healthy")
	topic.Produce(numbered(1, 0, 1233)...)
	owner := env.DB.Text(`SELECT instance FROM lockstep_leases`)
	page.await("main", topic.Name+"/1 reading 0 – 1,234 1 "+owner, "applied 1,233", "check_violation 1", owner+" 3 partitions")
	page.expect("each plot has a line", `document.querySelectorAll('.line[d^=M]').length == 3`)
	page.Photograph("one")

	topic.Produce(append(numbered(1, 2000, 2000), numbered(2, 2001, 2001)...)...)
	page.visit(lockstep, "/?filter=held")
	page.await("header, #notices", "2 partitions held", topic.Name+"/1, "+topic.Name+"/2 are held", table, "create the table's partition",
		"The same for 1 more partition")
	page.await("#partitions", "Partitions 2 of 3", topic.Name+"/2 held")
	page.expect("no name became markup", `document.querySelectorAll('marquee, img').length == 1`)

	page.visit(lockstep, "/")
	page.await("#partitions", "reading")
	page.usePhone()
	page.Eval(`document.querySelector('#rows').scrollIntoView({block: 'center'})`)
	page.expectInView("#rows td:nth-child(3)")
	page.await("th:nth-child(3)", "Lag")
	page.Photograph("one-phone")

	lockstep.Stop()
	page.expectStale()
	page.Photograph("one-phone-frozen")
	lockstep.Cont()
	page.await("#state", "held")
	page.expect("the colour is back", `getComputedStyle(document.querySelector('main')).filter == 'none'`)
	lockstep.Kill()
	page.expectStale()
}

func TestIncidentsAreEndedFromThePageAlone(t *testing.T) {
	t.Parallel()
	const secret = "4111-1111"
	f := newFleet(t)
	f.folder = filepath.Join(f.folder, "the team's files")
	expectNoError(t, os.Mkdir(f.folder, 0o755))
	for _, name := range []string{"accounts", "orders", "payments", "refunds", "stock"} {
		f.add(name)
	}
	f.write("payments", "", "errors: {on_bad_record: hold}")
	f.write("stock", "mod: upsert")
	f.DB.Exec(`ALTER TABLE orders ADD CONSTRAINT small CHECK (n < 41111111)`)
	f.topics["payments"].Send(`{"n":"` + secret + `"}`)
	f.topics["orders"].Send(`{"n":1}`, `{"n":41111111}`, `{"m":"`+secret+`"}`)
	lockstep := f.run()
	lockstep.await("/pipelines/refunds/readyz", http.StatusOK)
	f.Start("pause", "-c", f.path("refunds")).ExpectExit(0)

	page := lockstep.browse("/")
	page.await("a.pipeline > :is(strong, span:has(.badge))",
		"payments 1 partition held stock Not running refunds Paused orders Healthy accounts Healthy")
	page.await("body", "5 pipelines 2 need attention", "2 of 5 healthy", "2 rejected since the start", "stock.yaml:")
	page.Photograph("fleet")
	enter := func(name string, parts ...string) {
		t.Helper()
		page.await("#subject", "5 pipelines")
		page.Eval(`document.querySelector('a[href="pipelines/` + name + `/"]').click()`)
		page.await("#subject", name)
		if text := page.await("main", parts...); strings.Contains(strings.ReplaceAll(text, "-", ""), "41111111") {
			t.Errorf("the page quotes a record: %s", text)
		}
		page.Photograph("fleet-" + name)
	}
	leave := func(state string) {
		t.Helper()
		page.await("#state", state)
		page.Eval(`document.querySelector('#home').click()`)
	}

	enter("payments", "is held at offset 0", "bad_record, since", "table public.payments: column n")
	page.typeCommand("resolve")
	page.await("#letters", "invalid_value 1")
	leave("Healthy")

	enter("orders", "check_violation 1 table orders: constraint small, last on", "invalid_value 1 table public.orders: column m, last on")
	expectWords(t, page.typeCommand("dead-letters show"), secret)
	f.DB.Exec(`ALTER TABLE orders DROP CONSTRAINT small`)
	page.typeCommand("retry --code check_violation")
	f.DB.Expect(`SELECT n FROM orders ORDER BY n`, "1", "41111111")
	leave("Healthy")

	enter("refunds", "are paused")
	page.typeCommand("resume")
	leave("Healthy")

	enter("stock", "does not run", "tables[0].mod")
	f.write("stock", "")
	page.typeCommand("kill -HUP")
	leave("Healthy")
	page.await("body", "5 pipelines Healthy", "5 of 5 healthy")
	page.usePhone()
	page.expectInView("a.pipeline .number")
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
