package integration

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

// A newcomer types a page's examples into a shell, with the test's own servers
// and topic in the place of the page's.
type newcomer struct {
	*harness.Env
	t     *testing.T
	topic *broker.Topic
	// toOurs rewrites an example, and toPages what it prints.
	toOurs, toPages *strings.Replacer
}

func newNewcomer(t *testing.T) *newcomer {
	env := harness.New(t)
	topic := env.Topic(1)
	return &newcomer{
		Env: env, t: t, topic: topic,
		toOurs:  strings.NewReplacer("orders", topic.Name, "localhost:9092", env.Brokers, "postgres://user:password@localhost/shop", "'"+env.DB.URL+"'"),
		toPages: strings.NewReplacer(topic.Name, "orders", env.Brokers, "localhost:9092"),
	}
}

// shellPrelude gives a run an end, and has make only say what it would do.
const shellPrelude = `set -eo pipefail
lockstep() {
	if [[ $1 == run && $* != *--until* ]]; then set -- "$@" --until latest; fi
	"$BINARY" "$@"
}
make() { command make --dry-run --directory "$ROOT" "$@"; }
`

func (n *newcomer) try(script string) (printed string, err error) {
	cmd := exec.CommandContext(n.t.Context(), "bash", "-c", shellPrelude+n.toOurs.Replace(script))
	cmd.Dir = n.Dir
	cmd.Env = append(os.Environ(), "BINARY="+harness.Binary(n.t), "ROOT="+harness.Root(n.t), "DATABASE_URL="+n.DB.URL, "LOCKSTEP_HTTP_LISTEN=")
	output, err := cmd.CombinedOutput()
	return n.toPages.Replace(string(output)), err
}

func (n *newcomer) shell(script string) string {
	n.t.Helper()
	printed, err := n.try(script)
	if err != nil {
		n.t.Fatalf("%s\nfailed with %v:\n%s", script, err, printed)
	}
	return printed
}

var fencedExample = regexp.MustCompile("(?s)```(\\w+) ?([\\w.]*)\n(.*?)```")

// examplesOf returns each fenced block of a page as its language, its name and its text.
func examplesOf(t *testing.T, page string) (blocks [][]string) {
	t.Helper()
	for _, match := range fencedExample.FindAllStringSubmatch(shipped(t, page), -1) {
		blocks = append(blocks, match[1:])
	}
	if blocks == nil {
		t.Fatalf("%s has no examples", page)
	}
	return blocks
}

// follow does what a page says. A named block is the topic or a file, and text
// is what the last commands print, with ... for what is left out.
func (n *newcomer) follow(page string) {
	var printed string
	for _, block := range examplesOf(n.t, page) {
		switch language, name, text := block[0], block[1], block[2]; {
		case name == "orders":
			n.topic.Send(strings.Split(strings.TrimSpace(text), "\n")...)
		case name != "":
			n.WriteFile(name, n.toOurs.Replace(text))
		case language == "sh":
			printed = n.shell(text)
		case language == "text":
			expectWords(n.t, squeezed(printed), strings.Split(squeezed(text), "...")...)
		default:
			n.t.Errorf("%s has an example that nothing runs:\n%s", page, text)
		}
	}
}

func TestGettingStartedPage(t *testing.T) {
	t.Parallel()
	newNewcomer(t).follow("docs/getting-started.md")
}

func TestReadmeAndContributingPages(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	n.topic.Send(`{"orderId":1,"shipTo":{"zipCode":"01"}}`)
	n.follow("README.md")
	n.DB.Expect(`SELECT order_id, ship_to->>'zipCode' FROM `+n.topic.Name, "1|01")
	n.follow("CONTRIBUTING.md")
}

func TestCommandsPage(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	n.topic.Send(`{"id":1}`, `{"id":2}`, `{"id":3}`)
	n.DB.Exec(`CREATE TABLE ` + n.topic.Name + ` (id bigint)`)
	n.WriteFile("samples.jsonl", `{"id":4}`)
	n.WriteFile(n.topic.Name+"_test.yaml", `tests: [{name: bad, records: [{value: not JSON}], dead_letters: [invalid_json]}]`)
	n.shell("mkdir pipelines && ln -s ../lockstep.yaml pipelines/orders.yaml")
	connector := broker.UniqueName("shop")
	broker.NewNamedTopic(t, n.Brokers, connector+".public.t", 1).Produce(tableOf("name string").change(0, "r last", "", `1|"tea"`))
	// These name holds, dead letters and other jobs, so may find none; their own pages' tests set those up.
	repairs := regexp.MustCompile(`^lockstep (resolve|offsets|dead-letters) `)
	for _, block := range examplesOf(t, "docs/commands.md") {
		for example := range strings.Lines(strings.NewReplacer("\\\n", "", "'shop", "'"+connector).Replace(block[2])) {
			if printed, err := n.try(example); err != nil && (!repairs.MatchString(example) || strings.Contains(printed, "for its usage")) {
				t.Errorf("%sfailed with %v:\n%s", example, err, printed)
			}
		}
	}
}
