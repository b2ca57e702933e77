package web

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/list"
)

// status is the answer of /status.
type status struct {
	Group string    `json:"group"`
	Time  time.Time `json:"time"`
	Ready bool      `json:"ready"`
	// Problem says why the configuration file, as it stands, is not what runs.
	Problem string `json:"problem,omitempty"`
	// Instance is what this process knows of itself.
	Instance etl.Snapshot `json:"instance"`
	// Stored is what the database knows of the whole group.
	Stored reading[admin.Status] `json:"stored"`
}

func (s *site) serveStatus(w http.ResponseWriter, _ *http.Request) {
	view := s.view()
	answer := status{Group: view.Group, Problem: view.Problem, Stored: s.stored.get(), Time: time.Now(), Instance: view.Snapshot()}
	answer.Ready, _ = readiness(answer.Instance)
	writeJSON(w, answer)
}

// A summary is one pipeline in the answer of a fleet's /status.
type summary struct {
	Name     string       `json:"pipeline"`
	Group    string       `json:"group"`
	Ready    bool         `json:"ready"`
	Problem  string       `json:"problem,omitempty"`
	Instance etl.Snapshot `json:"instance"`
}

func (s *server) serveOverview(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, list.Map(s.fleet.Views(), func(view fleet.View) summary {
		one := summary{Name: view.Name, Group: view.Group, Problem: view.Problem, Instance: view.Snapshot()}
		one.Ready, _ = readiness(one.Instance)
		return one
	}))
}

func writeJSON[T any](w http.ResponseWriter, answer T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // It fails only once the viewer has gone.
}
