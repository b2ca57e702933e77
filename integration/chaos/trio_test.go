//go:build long

package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/proxy"
)

var sideDuration = flag.Duration("side-duration", 0, "go on with the growing topic, and with the mirror, for at least this long")

// A trio is three instances of one pipeline, on servers of their own, which meet one fault at a time.
type trio struct {
	t         *testing.T
	random    *rand.Rand
	env       *harness.Env
	server    *postgres.Server
	proxy     *proxy.Proxy
	config    string
	instances [3]*harness.Process
}

func newTrio(t *testing.T, schema string) *trio {
	server, db := postgres.Dedicated(t, postgres.Options{Settings: map[string]string{"synchronous_commit": "off", "fsync": "off"}})
	kafka := broker.Dedicated(t, broker.Options{Properties: map[string]string{"group.min.session.timeout.ms": "1000"}})
	r := &trio{t: t, random: rand.New(rand.NewPCG(*seed, 0)), env: harness.On(t, db, kafka.Addr), server: server, proxy: proxy.New(t, db.URL)}
	r.env.DatabaseURL = r.proxy.URL
	db.Exec(schema)
	return r
}

func (r *trio) startAll(config string) {
	r.config = config
	for i := range r.instances {
		r.start(i)
	}
	r.env.DB.Exec(`CHECKPOINT`) // A crash may take back records, but not the tables themselves.
}

func (r *trio) start(i int) {
	r.instances[i] = r.env.Run(r.config)
	r.instances[i].AwaitLog("started")
}

// strike deals a fault. One that is a process's meets the victim.
func (r *trio) strike(victim int) {
	sleep(r.t.Context(), time.Duration(r.random.Int64N(int64(time.Second))))
	switch r.random.IntN(5) {
	case 0:
		r.instances[victim].Kill()
		r.start(victim)
	case 1:
		if exit := r.instances[victim].Term(); exit != 0 {
			r.t.Fatalf("SIGTERM ended in exit code %d", exit)
		}
		r.start(victim)
	case 2:
		r.instances[victim].Stop()
		sleep(r.t.Context(), 4*moment)
		r.instances[victim].Cont()
	case 3:
		r.proxy.Cut()
	case 4:
		r.server.Crash()
		must(r.t, r.server.Start())
	}
}

// stored returns how many records are committed, or 0 if the database does not answer.
func (r *trio) stored() (records int) {
	_ = r.env.DB.Pool.QueryRow(r.t.Context(), `SELECT coalesce(sum("offset"), 0)::bigint FROM kafka_offsets`).Scan(&records)
	return records
}

func (r *trio) awaitStored(records int) {
	must(r.t, daemon.Await(r.t.Context(), func(context.Context) error {
		if stored := r.stored(); stored < records {
			return fmt.Errorf("%d of %d records are stored", stored, records)
		}
		return nil
	}))
}
