package web

import (
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/list"
)

// recentSamples is how many rates the overview plots for each pipeline.
const recentSamples = 60

// A heading is what both kinds of /status say of a pipeline.
type heading struct {
	// Name is "" if the process has a single file.
	Name  string `json:"pipeline,omitempty"`
	Group string `json:"group"`
	// File is the path to give to -c, or "" if there is no file.
	File  string `json:"file,omitempty"`
	Ready bool   `json:"ready"`
	// Problem says why the configuration file, as it stands, is not what runs.
	Problem string `json:"problem,omitempty"`
	condition
	Notices []notice `json:"notices"`
}

func (s *site) heading(stored reading[admin.Status]) (heading, etl.Snapshot) {
	view := s.view()
	own, h := view.Snapshot(), heading{Group: view.Group, File: view.Path, Problem: view.Problem}
	if !s.alone {
		h.Name = view.Name
	}
	h.Ready, _ = readiness(own)
	h.condition, h.Notices = assess(view, own, stored)
	return h, own
}

// status is the answer of one pipeline's /status.
type status struct {
	heading
	Time time.Time `json:"time"`
	// Instance is what this process knows of itself.
	Instance etl.Snapshot `json:"instance"`
	// Stored is what the database knows of the whole group.
	Stored reading[admin.Status] `json:"stored"`
}

func (s *site) serveStatus(w http.ResponseWriter, _ *http.Request) {
	var answer status
	if s.view().Pipeline != nil {
		answer.Stored = s.stored.get()
	}
	answer.Time = time.Now()
	answer.heading, answer.Instance = s.heading(answer.Stored)
	writeJSON(w, answer)
}

// A summary is one pipeline in the answer of a fleet's /status. It costs no read of the database.
type summary struct {
	heading
	Partitions int    `json:"partitions"`
	Lag        *int64 `json:"lag_records"`
	// Rejected counts the dead letters that this run has made.
	Rejected int64 `json:"rejected"`
	// Rates are the last minute's records a second, the newest last.
	Rates []float64 `json:"records_per_second"`
}

func (s *server) serveOverview(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, list.Map(s.current(), func(one *site) summary {
		h, own := one.heading(reading[admin.Status]{})
		return summary{
			heading: h, Partitions: len(own.Partitions), Lag: lagOf(own), Rejected: own.Counts.Rejected,
			Rates: list.Map(one.history.last(recentSamples), func(point sample) float64 { return math.Ceil(point.Rate) }),
		}
	}))
}

func writeJSON[T any](w http.ResponseWriter, answer T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // It fails only once the viewer has gone.
}
