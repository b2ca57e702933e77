package web

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
	"github.com/lockstep/lockstep/internal/admin"
)

// A site is what is served of one pipeline. It outlasts reloads.
type site struct {
	alone   bool
	latest  atomic.Pointer[fleet.View]
	stored  cache[admin.Status]
	history history
}

func (s *site) view() fleet.View { return *s.latest.Load() }

func (s *site) readStored(ctx context.Context) (admin.Status, error) {
	view := s.view()
	if view.Pipeline == nil { // Its file was removed and added again since the viewer asked.
		return admin.Status{}, errors.New("the pipeline has not started")
	}
	return admin.Console{Admin: view.Pipeline.Operations}.StoredStatus(ctx)
}

// current returns the sites of the fleet as it is now, by name.
func (s *server) current() []*site {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sites []*site
	before := s.sites
	s.sites = make(map[string]*site, len(before))
	for _, view := range s.fleet.Views() {
		one := before[view.Name]
		if one == nil {
			one = &site{alone: s.fleet.Alone}
			one.stored.ctx, one.stored.read = s.ctx, one.readStored
		}
		one.latest.Store(&view)
		sites, s.sites[view.Name] = append(sites, one), one
	}
	return sites
}

// withSite answers with the site that the path names, or with the only one.
func (s *server) withSite(serve func(*site, http.ResponseWriter, *http.Request)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, one := range s.current() {
			if name := r.PathValue("name"); name == "" || name == one.view().Name {
				serve(one, w, r)
				return
			}
		}
		http.NotFound(w, r)
	})
}

// sample adds to the sites' histories until the server stops.
func (s *server) sample() {
	for ticks := time.Tick(sampleInterval); ; {
		for _, one := range s.current() {
			view := one.view()
			one.history.add(view.Snapshot(), view.BatchInterval, time.Now())
		}
		select {
		case <-ticks:
		case <-s.ctx.Done():
			return
		}
	}
}
