package fleet

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/etl"
)

const (
	// sharedConnections is the most in a shared pool, unless its URL says. It is half of what Postgres allows by default.
	sharedConnections = 50
	// sharedIdleTime is how long a shared pool keeps what a burst has opened.
	sharedIdleTime = 5 * time.Second
)

// pools has the connections of the runs. If shared is set, those that connect alike have one pool.
type pools struct {
	shared bool
	mu     sync.Mutex
	open   map[etl.Postgres]*pool
}

type pool struct {
	*pgxpool.Pool
	users int
}

// get returns the pool for a configuration. release must be called, also after an error.
func (p *pools) get(config etl.Config) (_ *pgxpool.Pool, release func(), err error) {
	own, err := config.Postgres.Connect(config.Workers)
	switch {
	case err != nil:
		return nil, func() {}, err
	case !p.shared:
		return own, own.Close, nil
	}
	defer own.Close()
	key := config.Postgres
	key.Schema, key.Migrate, key.SessionReplicationRole = "", nil, "" // These belong to transactions.

	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.open[key]
	if found == nil {
		settings := own.Config()
		if !strings.Contains(key.URL, "pool_max_conns") {
			settings.MaxConns = max(settings.MaxConns, sharedConnections)
		}
		settings.MaxConnIdleTime, settings.HealthCheckPeriod = sharedIdleTime, sharedIdleTime
		found = new(pool)
		if found.Pool, err = pgxpool.NewWithConfig(context.Background(), settings); err != nil {
			return nil, func() {}, err
		}
		p.open[key] = found
	}
	found.users++
	return found.Pool, func() { p.release(key) }, nil
}

func (p *pools) release(key etl.Postgres) {
	p.mu.Lock()
	found := p.open[key]
	found.users--
	unused := found.users == 0
	if unused {
		delete(p.open, key)
	}
	p.mu.Unlock()
	if unused {
		found.Close()
	}
}
