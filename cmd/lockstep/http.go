package main

import (
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/web"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/setting"
)

const (
	defaultListen = "127.0.0.1:9464"
	// listenVariable replaces defaultListen, so that an image can have a default of its own.
	listenVariable = "LOCKSTEP_HTTP_LISTEN"
)

type httpConfig struct {
	// Listen is the address to serve on, and "" turns HTTP off. The default is
	// LOCKSTEP_HTTP_LISTEN if that is set, and otherwise 127.0.0.1:9464.
	Listen *string `yaml:"listen"`
	// Pprof also serves Go's profiles, under /debug/pprof/.
	Pprof bool `yaml:"pprof"`
}

func (c httpConfig) address() string {
	if c.Listen != nil {
		return *c.Listen
	}
	if address, isSet := os.LookupEnv(listenVariable); isSet {
		return address
	}
	return defaultListen
}

// instrument gives the configuration a registry for its metrics. The result
// serves them, and the rest of HTTP, for the pipeline made of it until stop.
func instrument(config *fileConfig) func(*etl.Pipeline) (stop func(), err error) {
	address := config.HTTP.address()
	if address == "" {
		return func(*etl.Pipeline) (func(), error) { return func() {}, nil }
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	config.Metrics = registry
	return func(pipeline *etl.Pipeline) (func(), error) {
		listener, err := listen(address)
		if err != nil {
			return nil, err
		}
		return web.Serve(listener, pipeline, web.Options{
			Group: config.Group, Metrics: registry, Pprof: config.HTTP.Pprof, Logger: config.Logger,
		}), nil
	}
}

func listen(address string) (net.Listener, error) {
	const where = `in http.listen or ` + listenVariable + `, or "" to turn HTTP off`
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, setting.Errorf("http.listen", "%s is in use, perhaps by another Lockstep; give another port %s", address, where)
	case err != nil:
		return nil, setting.Errorf("http.listen", "%v; give an address of this host, such as %s, %s", err, defaultListen, where)
	}
	return listener, nil
}
