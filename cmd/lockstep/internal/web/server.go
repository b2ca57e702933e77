// Package web serves running pipelines' metrics, health checks, status and
// page. Everything is read-only, and nothing shows a record.
package web

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
)

var (
	//go:embed page
	files embed.FS
	//go:embed html/frame.html
	frameHTML string
	//go:embed html/fleet.html
	fleetHTML string
	//go:embed html/pipeline.html
	pipelineHTML string
)

// writePage puts a page's content into the frame that both share.
func writePage(w http.ResponseWriter, content string) {
	fmt.Fprint(w, strings.Replace(frameHTML, "<!-- content -->\n", content, 1))
}

// Options adjust what [Serve] serves.
type Options struct {
	Metrics prometheus.Gatherer
	// Pprof adds Go's profiles.
	Pprof bool
}

// Serve answers on listener until ctx ends, and then closes it.
func Serve(ctx context.Context, listener net.Listener, pipelines *fleet.Fleet, options Options) {
	s := &server{Options: options, ctx: ctx, fleet: pipelines, sites: map[string]*site{}}
	address, _ := listener.Addr().(*net.TCPAddr)
	answering := &http.Server{
		Handler:     s.routes(address != nil && address.IP.IsLoopback()),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(pipelines.Logger.Handler(), slog.LevelWarn),
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		if err := answering.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			pipelines.Logger.Error("HTTP has stopped; records go on, and a restart brings it back", "error", err)
		}
	})
	pipelines.Logger.Info("serving HTTP", "address", listener.Addr().String())
	s.sample()
	_ = answering.Close() // No answer is worth delaying the exit for.
}

type server struct {
	Options
	ctx   context.Context
	fleet *fleet.Fleet

	mu    sync.Mutex
	sites map[string]*site
}

func (s *server) routes(loopback bool) http.Handler {
	// These are for people. Probes and scrapers, below, come under any name.
	views := http.NewServeMux()
	page, _ := fs.Sub(files, "page") // The name is valid.
	metrics := promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	one := "/"
	if !s.fleet.Alone {
		one = "/pipelines/{name}/"
		views.Handle("GET /{file}", http.FileServerFS(page))
		views.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { writePage(w, fleetHTML) })
		views.HandleFunc("GET /status", s.serveOverview)
		views.Handle("GET "+one+"metrics", metrics)
	}
	views.Handle("GET "+one+"{$}", s.withSite(func(_ *site, w http.ResponseWriter, _ *http.Request) { writePage(w, pipelineHTML) }))
	views.Handle("GET "+one+"{file}", s.withSite(func(_ *site, w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, r.PathValue("file"))
	}))
	views.Handle("GET "+one+"status", s.withSite((*site).serveStatus))
	views.Handle("GET "+one+"history", s.withSite((*site).serveHistory))
	if s.Pprof {
		// Not cmdline: --database may have a password.
		views.HandleFunc("GET /debug/pprof/", pprof.Index)
		views.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		views.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}

	all := http.NewServeMux()
	all.Handle("GET /metrics", metrics)
	all.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	all.HandleFunc("GET /readyz", s.serveReadiness)
	all.Handle("GET /pipelines/{name}/readyz", s.withSite((*site).serveReadiness))
	if loopback {
		all.Handle("GET /", onlyLocalNames(views))
	} else {
		all.Handle("GET /", views)
	}
	return confine(all)
}

// confine lets a browser load nothing but our own files, and run no inline code.
func confine(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// onlyLocalNames keeps out a web site that has pointed its own name at
// loopback, to read us through its visitor's browser.
func onlyLocalNames(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "Lockstep listens on loopback, and shows this only as localhost or 127.0.0.1; "+
				"to use another name, set http.listen to another address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
