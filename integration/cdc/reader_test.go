//go:build long

package cdc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// A mirror is a Lockstep that runs what init wrote, and a reader of its tables.
type mirror struct {
	*harness.Env
	t        *testing.T
	lockstep *harness.Process

	stopReader func()
	mu         sync.Mutex
	// seen has each state that the reader met, in order.
	seen []string
}

// newMirror runs init. Unless whole is set, it then takes the transaction topic out.
func newMirror(t *testing.T, c *connector, whole bool) *mirror {
	m := &mirror{Env: harness.New(t), t: t}
	m.Vars = []string{"DATABASE_URL=" + m.DB.URL, "LOCKSTEP_HTTP_LISTEN="}
	m.Start("init", "--brokers", m.Brokers, "--topic-pattern", c.prefix+`\..*`, "--group", m.Group).ExpectExit(0)
	config := m.config()
	for line := range strings.Lines(strings.ReplaceAll(manualBlock(t, "yaml"), "shop", c.prefix)) {
		if !strings.Contains(config, strings.TrimRight(line, "\n")) {
			t.Fatalf("the manual has %q, and init wrote:\n%s", line, config)
		}
	}
	if !whole {
		m.WriteFile("lockstep.yaml", regexp.MustCompile(`.*transaction_topic.*\n`).ReplaceAllString(config, ""))
	}
	return m
}

func (m *mirror) config() string {
	text, err := os.ReadFile(filepath.Join(m.Dir, "lockstep.yaml"))
	must(m.t, err)
	return string(text)
}

// restart kills Lockstep, if it runs, and starts it.
func (m *mirror) restart() {
	if m.lockstep != nil {
		m.lockstep.Kill()
	}
	m.lockstep = m.Start("run")
}

// watch waits for the snapshot, and from then on keeps asking for the mirror's state, which query gives in one statement.
func (m *mirror) watch(query, snapshot string) {
	m.DB.Await(query, snapshot)
	ctx, cancel := context.WithCancel(context.Background())
	var reader sync.WaitGroup
	m.stopReader = func() { cancel(); reader.Wait() }
	m.t.Cleanup(m.stopReader)
	reader.Go(func() {
		pace := time.NewTicker(10 * time.Millisecond)
		defer pace.Stop()
		for ; ctx.Err() == nil; <-pace.C {
			rows, err := postgres.Rows(ctx, m.DB.Pool, query)
			if err != nil {
				if ctx.Err() == nil {
					m.t.Errorf("the reader failed: %v", err)
				}
				return
			}
			m.mu.Lock()
			if len(m.seen) == 0 || m.seen[len(m.seen)-1] != rows[0] {
				m.seen = append(m.seen, rows[0])
			}
			m.mu.Unlock()
		}
	})
}

// await waits until the reader has seen a state.
func (m *mirror) await(state string) {
	m.t.Helper()
	harness.Await(m.t, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if len(m.seen) == 0 || m.seen[len(m.seen)-1] != state {
			return fmt.Errorf("the mirror has not caught up; holds: %q", m.DB.Rows(`SELECT DISTINCT hold_detail FROM kafka_offsets`))
		}
		return nil
	})
}

// check counts the states that the reader saw, and those of them that the source never had, or had before one already seen.
func (m *mirror) check(history []string) (seen, wrong int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	places := map[string]int{}
	for place, state := range history {
		places[state] = place
	}
	reached := 0
	for _, state := range m.seen {
		if place, had := places[state]; had && place >= reached {
			reached = place
		} else {
			wrong++
		}
	}
	return len(m.seen), wrong
}

// expectWhole stops the reader, which must have seen only the source's states.
func (m *mirror) expectWhole(name string, history []string) {
	m.t.Helper()
	m.stopReader()
	seen, wrong := m.check(history)
	m.t.Logf("%s: the reader saw %d states over %d transactions, %d of them not the source's", name, seen, len(history)-1, wrong)
	if wrong > 0 || seen < 3 {
		m.t.Errorf("%s: the reader must see several states, and only the source's", name)
	}
}

// expectTorn has work go on until the reader sees a state that the source did not have, and then stops the mirror.
func (m *mirror) expectTorn(work func() (history []string)) {
	m.t.Helper()
	harness.Await(m.t, func() error {
		history := work()
		seen, wrong := m.check(history)
		if wrong == 0 {
			return fmt.Errorf("without transaction_topic, all %d states were the source's", seen)
		}
		m.t.Logf("without transaction_topic: the reader saw %d states over %d transactions, %d of them not the source's", seen,
			len(history)-1, wrong)
		return nil
	})
	m.stopReader()
	m.lockstep.Kill()
}

// followRename runs the first statement that the hold for a renamed column offers.
func (m *mirror) followRename() {
	m.t.Helper()
	const hold = `SELECT DISTINCT substring(hold_detail FROM 'ALTER TABLE \S+ RENAME COLUMN \w+ TO \w+') FROM kafka_offsets
		WHERE hold_detail LIKE '%RENAME%'`
	m.DB.Await(`SELECT count(*) FROM (`+hold+`) h`, "1")
	m.DB.Exec(m.DB.Text(hold))
}
