package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/web"
	"github.com/lockstep/lockstep/internal/setting"
)

const (
	defaultListen = "127.0.0.1:9464"
	// listenVariable replaces defaultListen, so that an image can have a default of its own.
	listenVariable = "LOCKSTEP_HTTP_LISTEN"
	// A port that is taken is tried after each portPause, with a warning once a minute.
	portPause       = 250 * time.Millisecond
	triesForWarning = int(time.Minute / portPause)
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

// serve answers HTTP until stop. A port that is taken is waited for, since an instance that this one replaces may have it.
func serve(config httpConfig, pipelines *fleet.Fleet) (stop func(), _ error) {
	address := config.address()
	if address == "" {
		return func() {}, nil
	}
	listener, err := listen(address)
	if err != nil && !errors.Is(err, errPortTaken) {
		return nil, err
	}
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for tries := 0; err != nil; tries++ {
			if tries%triesForWarning == 0 {
				pipelines.Logger.Warn("records go on without HTTP, until its port is free", "error", err)
			}
			select {
			case <-time.After(portPause):
				listener, err = listen(address)
			case <-ctx.Done():
				return
			}
		}
		web.Serve(ctx, listener, pipelines, web.Options{Metrics: prometheus.Gatherers{process, pipelines}, Pprof: config.Pprof})
	})
	return func() {
		cancel()
		serving.Wait()
	}, nil
}

var errPortTaken = errors.New("is in use")

func listen(address string) (net.Listener, error) {
	const where = `in http.listen or ` + listenVariable + `, or "" to turn HTTP off`
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s %w, perhaps by another Lockstep; give another port %s", address, errPortTaken, where)
	case err != nil:
		return nil, setting.Errorf("http.listen", "%v; give an address of this host, such as %s, %s", err, defaultListen, where)
	}
	return listener, nil
}
