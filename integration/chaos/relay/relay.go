// Package relay forwards TCP connections on loopback to a server that may
// change, and cuts, slows or stalls them on demand.
package relay

import (
	"bytes"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// A Relay is safe for concurrent use.
type Relay struct {
	// Addr is where clients connect.
	Addr string

	carried atomic.Int64
	running sync.WaitGroup

	mu        sync.Mutex
	server    string
	links     map[*link]bool
	obstacles map[*Obstacle]bool
}

// A link is a client's connection, and the one to the server that mirrors it.
type link struct {
	client, server net.Conn
	closed         chan struct{}
	closing        sync.Once
}

func (l *link) close() {
	l.closing.Do(func() {
		_ = l.client.Close()
		_ = l.server.Close()
		close(l.closed)
	})
}

// New starts a relay to the address server, until the test ends.
func New(t testing.TB, server string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", daemon.Addr(0))
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Addr: listener.Addr().String(), server: server, links: map[*link]bool{}, obstacles: map[*Obstacle]bool{}}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.connect(client)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		r.Cut()
		r.running.Wait()
	})
	return r
}

// Carried returns how many bytes have passed since it was last called.
func (r *Relay) Carried() int64 { return r.carried.Swap(0) }

// Cut closes the open connections, and returns how many there were.
func (r *Relay) Cut() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cut()
}

// Redirect closes the open connections, and sends new ones to another server.
func (r *Relay) Redirect(server string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.server = server
	r.cut()
}

func (r *Relay) cut() int {
	defer clear(r.links)
	for l := range r.links {
		l.close()
	}
	return len(r.links)
}

func (r *Relay) connect(client net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	server, err := net.DialTimeout("tcp", r.server, daemon.Patience)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server, closed: make(chan struct{})}
	r.links[l] = true
	r.running.Go(func() { r.forward(l, client, server) })
	r.running.Go(func() { r.forward(l, server, client) })
}

func (r *Relay) forward(l *link, from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		// The end of a connection meets the obstacles too: a stall hides it.
		n, err := from.Read(buffer)
		r.mu.Lock()
		obstacles := slices.Collect(maps.Keys(r.obstacles))
		r.mu.Unlock()
		for _, o := range obstacles {
			o.meet(l, buffer[:n])
		}
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
		r.carried.Add(int64(n))
	}
	l.close()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, l)
}

// Stall is the delay of an obstacle that lets nothing pass until it is removed.
const Stall = 24 * time.Hour

// An Obstacle delays data in both directions.
type Obstacle struct {
	// Struck is closed once data has met it.
	Struck chan struct{}

	relay    *Relay
	match    []byte
	delay    time.Duration
	striking sync.Once
	removed  chan struct{}
}

// Obstruct delays each piece of data that contains match, which may be empty.
func (r *Relay) Obstruct(match string, delay time.Duration) *Obstacle {
	o := &Obstacle{Struck: make(chan struct{}), relay: r, match: []byte(match), delay: delay, removed: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obstacles[o] = true
	return o
}

// Remove lets go of what the obstacle is holding. Call it once.
func (o *Obstacle) Remove() {
	o.relay.mu.Lock()
	defer o.relay.mu.Unlock()
	delete(o.relay.obstacles, o)
	close(o.removed)
}

func (o *Obstacle) meet(l *link, data []byte) {
	if !bytes.Contains(data, o.match) {
		return
	}
	if len(data) > 0 {
		o.striking.Do(func() { close(o.Struck) })
	}
	select {
	case <-time.After(o.delay):
	case <-o.removed:
	case <-l.closed:
	}
}
