// Package relay is the tests' TCP forwarder. It listens on loopback, leads to a
// server that may change, and cuts, slows or stalls connections on demand.
package relay

import (
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// A Relay is safe for concurrent use.
type Relay struct {
	// Addr is where clients connect.
	Addr string

	listener  net.Listener
	tap       Tap
	accepting sync.WaitGroup
	carried   atomic.Int64
	running   sync.WaitGroup

	mu        sync.Mutex
	server    string
	links     map[*link]bool
	obstacles map[*Obstacle]bool
}

// A Tap wraps the two sides of each new connection, to see or change what is read from them.
type Tap func(client, server net.Conn) (net.Conn, net.Conn)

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
	r, err := Listen(server, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// Listen starts a relay, whose tap may be nil. The caller must Close it.
func Listen(server string, tap Tap) (*Relay, error) {
	listener, err := net.Listen("tcp", daemon.Addr(0))
	if err != nil {
		return nil, err
	}
	r := &Relay{
		Addr: listener.Addr().String(), listener: listener, tap: tap,
		server: server, links: map[*link]bool{}, obstacles: map[*Obstacle]bool{},
	}
	r.accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.connect(client)
		}
	})
	return r, nil
}

// Close ends the relay and its connections.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.accepting.Wait()
	r.Cut()
	r.running.Wait()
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
	if r.tap != nil {
		client, server = r.tap(client, server)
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
		if err != nil {
			break
		}
		// If the other side has left, its own end closes the link, after what it had sent.
		_, _ = to.Write(buffer[:n])
		r.carried.Add(int64(n))
	}
	l.close()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, l)
}
