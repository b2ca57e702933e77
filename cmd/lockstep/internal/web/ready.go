package web

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/hold"
)

// mostListed bounds the answer to a probe, since one cause can hold every partition.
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
	if ready, why = readiness(view.Snapshot()); view.Problem != "" {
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
	var holds []string
	for _, p := range snapshot.Partitions {
		if p.Hold != nil && !hold.Reason(p.Hold.Reason).IsWait() {
			holds = append(holds, describeHold(p))
		}
	}
	lines := []string{"ready"}
	switch {
	case !snapshot.Running:
		lines[0] = "not ready: the start's checks have not passed yet"
	case len(holds) > 0:
		lines[0] = fmt.Sprintf("not ready: held partitions: %d of %d", len(holds), len(snapshot.Partitions))
	}
	lines = append(lines, holds[:min(len(holds), mostListed)]...)
	if len(holds) > mostListed {
		lines = append(lines, fmt.Sprintf("and %d more; `lockstep status` lists them all", len(holds)-mostListed))
	}
	if snapshot.Trouble != "" {
		lines = append(lines, "retrying: "+snapshot.Trouble)
	}
	return snapshot.Running && len(holds) == 0, strings.Join(lines, "\n")
}

func describeHold(p etl.PartitionStatus) string {
	position := p.String()
	if p.Offset >= 0 {
		position += fmt.Sprintf(" at offset %d", p.Offset)
	}
	return fmt.Sprintf("%s, since %s (%s): %s", position, p.Hold.Since.UTC().Format(time.RFC3339), p.Hold.Reason, p.Hold.Detail)
}
