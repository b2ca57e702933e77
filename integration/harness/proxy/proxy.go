// Package proxy stands between a client and PostgreSQL on loopback, and breaks
// their conversation at chosen points. It reads the protocol, so the
// connections through it have no TLS.
package proxy

import (
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// Proxy forwards connections to one server.
type Proxy struct {
	// URL is the database's address by way of the proxy.
	URL string

	t        testing.TB
	server   string
	listener net.Listener
	running  sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond // a link's stall has ended
	links    map[*link]bool
	stallNew bool
	closed   bool
	armed    *Fault
	faults   []*Fault
}

// New starts a proxy for the database at databaseURL, until the test ends.
func New(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	address, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", daemon.Addr(0))
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{t: t, server: address.Host, listener: listener, links: map[*link]bool{}}
	if address.Port() == "" {
		p.server += ":5432"
	}
	p.changed = sync.NewCond(&p.mu)

	query := address.Query()
	query.Set("sslmode", "disable")
	address.Host, address.RawQuery = listener.Addr().String(), query.Encode()
	p.URL = address.String()

	p.running.Go(p.accept)
	t.Cleanup(p.close)
	return p
}

// Cut closes every open connection. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
		l.stalled = false
	}
	p.changed.Broadcast()
}

// Stall stops forwarding on every connection, open or new, and keeps its
// sockets open, until Resume.
func (p *Proxy) Stall() { p.stall(true, true) }

// StallOpen is like Stall, but lets new connections work.
func (p *Proxy) StallOpen() { p.stall(true, false) }

// Resume ends a stall, and delivers what it held up.
func (p *Proxy) Resume() { p.stall(false, false) }

func (p *Proxy) stall(open, future bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stallNew = future
	for l := range p.links {
		l.stalled = open
	}
	p.changed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()
	l := &link{proxy: p, client: client, server: server}
	if !p.add(l) {
		return
	}
	defer p.remove(l)
	p.running.Go(l.forwardReplies)
	l.forwardRequests()
}

func (p *Proxy) add(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.stalled = p.stallNew
	p.links[l] = true
	return !p.closed
}

func (p *Proxy) remove(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.stalled = false
	delete(p.links, l)
	p.changed.Broadcast()
}

func (p *Proxy) close() {
	_ = p.listener.Close()
	p.mu.Lock()
	p.closed = true
	faults := p.faults
	p.mu.Unlock()
	p.Cut()
	for _, f := range faults {
		f.Release()
	}
	p.running.Wait()
}
