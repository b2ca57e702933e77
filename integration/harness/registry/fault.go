package registry

import (
	"io"
	"net/http"
)

// A Fault answers a request in the registry's place.
type Fault func(http.ResponseWriter, *http.Request)

// Fail gives every request to fault, until the next Fail or Heal.
func (s *Server) Fail(fault Fault) { s.fault.Store(&fault) }

// Heal ends the fault.
func (s *Server) Heal() { s.fault.Store(nil) }

// Drop closes the connection with no answer.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Hang answers nothing, until the client gives up.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Answer always gives this status and body.
func Answer(status int, body string) Fault {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // a client that has gone needs no answer
	}
}
