package web

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

// status is the answer of /status.
type status struct {
	Group string    `json:"group"`
	Time  time.Time `json:"time"`
	Ready bool      `json:"ready"`
	// Instance is what this process knows of itself.
	Instance etl.Snapshot `json:"instance"`
	// Stored is what the database knows of the whole group.
	Stored reading[admin.Status] `json:"stored"`
}

func (s *site) serveStatus(w http.ResponseWriter, _ *http.Request) {
	answer := status{Group: s.Group, Stored: s.stored.get(), Time: time.Now(), Instance: s.pipeline.Snapshot()}
	answer.Ready, _ = readiness(answer.Instance)
	writeJSON(w, answer)
}

func writeJSON[T any](w http.ResponseWriter, answer T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // It fails only once the viewer has gone.
}
