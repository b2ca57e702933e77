package web

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
)

// mostListed bounds the causes in the answer to a probe.
const mostListed = 20

// serveReadiness fails if any pipeline's does, and lists those that have something to tell.
func (s *server) serveReadiness(w http.ResponseWriter, r *http.Request) {
	sites := s.current()
	if s.fleet.Alone && len(sites) == 1 {
		sites[0].serveReadiness(w, r)
		return
	}
	var passed int
	var told string
	for _, one := range sites {
		ready, why := one.readiness()
		if ready {
			passed++
		}
		if why != "ready" {
			told += "\n" + one.view().Name + ": " + strings.ReplaceAll(why, "\n", "\n  ")
		}
	}
	writeReadiness(w, passed == len(sites) && passed > 0, fmt.Sprintf("ready: %d of %d pipelines%s", passed, len(sites), told))
}

func (s *site) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	ready, why := s.readiness()
	writeReadiness(w, ready, why)
}

func (s *site) readiness() (ready bool, why string) {
	view := s.view()
	ready, why = readiness(view.Snapshot())
	if view.Problem != "" {
		why += "\nrefused: " + view.Problem
	}
	return ready, why
}

func writeReadiness(w http.ResponseWriter, ready bool, why string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintln(w, why)
}

// readiness fails only on what needs a person, and before the start's checks
// have passed. A passing failure is told, and ends by itself.
func readiness(snapshot etl.Snapshot) (ready bool, why string) {
	held := list.Filter(snapshot.Partitions, needsPerson)
	lines := []string{"ready"}
	switch {
	case !snapshot.Running:
		lines[0] = "not ready: the start's checks have not passed yet"
	case len(held) > 0:
		lines[0] = fmt.Sprintf("not ready: held partitions: %d of %d", len(held), len(snapshot.Partitions))
	}
	causes := hold.ByCause(held, holdDetail)
	lines = append(lines, list.Map(causes[:min(len(causes), mostListed)], describeHolds)...)
	if len(causes) > mostListed {
		lines = append(lines, fmt.Sprintf("and %d more causes; `lockstep status` lists them all", len(causes)-mostListed))
	}
	for line := range strings.Lines(snapshot.Trouble) {
		lines = append(lines, "retrying: "+strings.TrimSpace(line))
	}
	if snapshot.Running {
		for _, n := range readingNotices(snapshot, snapshot.Partitions) {
			lines = append(lines, n.Title+": "+n.Text)
		}
	}
	return snapshot.Running && len(held) == 0, strings.Join(lines, "\n")
}

// describeHolds words the first of some holds that have one cause.
func describeHolds(alike []etl.PartitionStatus) string {
	p := alike[0]
	position := p.String()
	if p.Offset >= 0 {
		position += fmt.Sprintf(" at offset %d", p.Offset)
	}
	if len(alike) > 1 {
		position += fmt.Sprintf(" and %d more", len(alike)-1)
	}
	return fmt.Sprintf("%s, since %s (%s): %s", position, p.Hold.Since.UTC().Format(time.RFC3339), p.Hold.Reason, p.Hold.Detail)
}
