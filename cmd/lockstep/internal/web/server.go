// Package web serves a running pipeline's metrics, health checks, status and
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

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

//go:embed page
var files embed.FS

type Options struct {
	Group   string
	Metrics prometheus.Gatherer
	// Pprof adds Go's profiles.
	Pprof  bool
	Logger *slog.Logger
}

// Serve answers on listener until stop, which also closes it.
func Serve(listener net.Listener, pipeline *etl.Pipeline, options Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &site{Options: options, pipeline: pipeline}
	s.stored.ctx, s.stored.read = ctx, admin.Console{Admin: pipeline.Operations}.StoredStatus
	address, _ := listener.Addr().(*net.TCPAddr)
	server := &http.Server{
		Handler:     s.routes(address != nil && address.IP.IsLoopback()),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelWarn),
	}
	var running sync.WaitGroup
	running.Go(func() { s.history.record(ctx, pipeline.Snapshot) })
	running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			options.Logger.Error("HTTP has stopped; records go on, and a restart brings it back", "error", err)
		}
	})
	options.Logger.Info("serving HTTP", "address", listener.Addr().String())
	return func() {
		cancel()
		_ = server.Close() // No answer is worth delaying the exit for.
		running.Wait()
	}
}

type site struct {
	Options
	pipeline *etl.Pipeline
	stored   cache[admin.Status]
	history  history
}

func (s *site) routes(loopback bool) http.Handler {
	// These are for people. Probes and scrapers, below, come under any name.
	views := http.NewServeMux()
	page, _ := fs.Sub(files, "page") // The name is valid.
	views.Handle("GET /", http.FileServerFS(page))
	views.HandleFunc("GET /status", s.serveStatus)
	views.Handle("GET /history", &s.history)
	if s.Pprof {
		// Not cmdline: --database may have a password.
		views.HandleFunc("GET /debug/pprof/", pprof.Index)
		views.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		views.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}

	all := http.NewServeMux()
	all.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	all.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	all.HandleFunc("GET /readyz", s.serveReadiness)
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
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
			"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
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
			http.Error(w, "Lockstep listens on loopback, and shows this only as localhost or 127.0.0.1; to use another name, set http.listen to another address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
