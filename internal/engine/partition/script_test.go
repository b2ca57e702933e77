package partition_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

// TestScripts plays each file of testdata. A line is an event, then => and what
// follows: the phase, any hold, what came into hand, and the actions. A blank line begins a new partition.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var p player
		for i, line := range strings.Split(string(text), "\n") {
			event, want, isEvent := strings.Cut(line, "=>")
			if line == "" {
				p = player{}
			} else if isEvent {
				if got := p.play(strings.Fields(event)); got != strings.TrimSpace(want) {
					t.Errorf("%s:%d: %s gives: %s", file, i+1, strings.TrimSpace(event), got)
				}
			}
		}
	}
}

type player struct {
	*partition.Machine
	now time.Time
}

var (
	name        = offsets.Partition{Topic: "t"}
	actionNames = map[partition.Action]string{
		partition.Claim: "claim", partition.StartFetch: "start", partition.StopFetch: "stop", partition.SaveHold: "save", partition.Release: "release",
	}
)

// arguments are an event's words after the first: numbers, and name=value.
type arguments []string

func (a arguments) text(key string) string {
	for _, word := range a {
		if name, value, _ := strings.Cut(word, "="); name == key {
			return cmp.Or(value, "true")
		}
	}
	return ""
}

func (a arguments) number(key string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(a.text(key), 10, 64); err == nil {
		return n
	}
	return otherwise
}

func (a arguments) cause() *hold.Error {
	if reason := a.text("hold"); reason != "" {
		return hold.Errorf(hold.Reason(reason), "%s", reason)
	}
	return nil
}

func (a arguments) run() kafka.Run {
	var records []record.Record
	for offset := a.number("from", 0); offset <= a.number("to", -1); offset++ {
		records = append(records, record.Record{Topic: name.Topic, Offset: offset})
	}
	if records == nil {
		return kafka.Run{Partition: name, End: a.number("end", 0), AtEnd: true}
	}
	return kafka.RunOf(records...)
}

func (a arguments) row() (row offsetstore.Claim) {
	row.Partition, row.Offset, row.Applied = name, a.number("at", 0), a.number("applied", 0)
	row.HoldReason, row.HoldDetail = a.text("held"), a.text("held")
	row.Paused = a.text("paused") != ""
	return row
}

func (p *player) play(words []string) string {
	a := arguments(words[1:])
	if p.Machine == nil {
		p.Machine, p.now = partition.New(name, a.number("until", partition.NoEnd), float64(a.number("rate", 0))), time.Unix(1, 0)
	}
	var seen []string
	switch words[0] {
	case "assigned":
		p.Assigned(offsetstore.Force(a.number("force", 0)))
	case "revoked":
		p.Revoked()
	case "claimed":
		p.Granted(a.row(), a.text("ours") != "")
		if a.cause() != nil {
			p.ClaimFailed(a.cause(), true, p.now)
		} else {
			p.Checked(a.number("end", 1000))
		}
	case "denied":
		p.Denied()
	case "claim-failed":
		p.ClaimFailed(a.cause(), false, p.now)
	case "glanced":
		row := &offsetstore.Glance{Offset: a.number("at", 0), Ours: a.text("ours") != "", Free: a.text("free") != ""}
		row.Paused = a.text("paused") != ""
		if a.text("gone") != "" {
			row = nil
		}
		p.Glanced(a.number("asked", p.Cursor().Offset), row, a.text("other-log") == "")
	case "started":
		p.FetchStarted()
	case "fetch-failed":
		p.FetchFailed(a.cause(), a.text("probe") != "", p.now)
	case "fetched":
		if run, ok := p.Fetched(a.run(), p.now); ok {
			seen = append(seen, fmt.Sprintf("%d@%d-%d", run.Len(), run.From, run.End))
		}
	case "dropped":
		p.Dropped(a.number("from", 0))
	case "staging-stopped":
		p.StagingStopped()
	case "committed":
		p.Committed(txsink.Cursor{Claim: a.row()})
		if a.text("outdated") != "" {
			p.Outdated()
		} else if a.text("failed") != "" {
			p.Failed(a.cause(), false, p.now)
		}
	case "wait":
		p.now = p.now.Add(time.Duration(a.number("ms", 0)) * time.Millisecond)
	case "counted":
		return fmt.Sprint(p.Status().Counts.Applied)
	default:
		return p.playGate(words[0], a)
	}
	return p.describe(append(seen, p.actions()...))
}

func (p *player) actions() (names []string) {
	for action := p.Next(p.now); action != partition.Nothing; action = p.Next(p.now) {
		text := actionNames[action]
		switch action {
		case partition.Claim:
			request, probe := p.Request()
			text += strings.Repeat("!", int(request.Force)) + map[bool]string{true: "+probe"}[probe]
		case partition.StartFetch:
			text += fmt.Sprint("@", p.Cursor().Offset)
		case partition.Release:
			return append(names, text)
		}
		names = append(names, text)
	}
	return names
}

func (p *player) describe(seen []string) string {
	status := p.Status()
	phase := string(status.Phase)
	if status.Hold != nil {
		phase += "(" + status.Hold.Reason + ")"
	}
	return strings.Join(append([]string{phase}, seen...), " ")
}
