// Package proxy is a relay between a client and PostgreSQL that can also break
// their conversation at chosen points. It reads the protocol, so the
// connections through it have no TLS.
package proxy

import (
	"cmp"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/relay"
)

// Proxy forwards connections to one server.
type Proxy struct {
	*relay.Relay
	// URL is the database's address by way of the proxy.
	URL string

	t     testing.TB
	mu    sync.Mutex
	armed *Fault
}

// New starts a proxy for the database at databaseURL, until the test ends.
func New(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	address, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{t: t}
	if p.Relay, err = relay.Listen(net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "5432")), p.tap); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)

	query := address.Query()
	query.Set("sslmode", "disable")
	address.Host, address.RawQuery = p.Addr, query.Encode()
	p.URL = address.String()
	return p
}
