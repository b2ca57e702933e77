package proxy

import (
	"sync"
	"time"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

type faultKind int

const (
	dropCommitReply faultKind = iota
	delayCommit
	pauseCopy
)

// Fault is a failure that strikes one transaction, once. A proxy waits for one
// at a time: arming another replaces a fault that has not struck.
type Fault struct {
	proxy    *Proxy
	kind     faultKind
	match    []byte
	victim   *link // set before struck is closed
	struck   chan struct{}
	released chan struct{}
	release  sync.Once
}

// DropCommitReply lets a transaction commit, then closes its connection in
// place of the reply.
//
// The transaction is the next one that sends the bytes match: "COPY", say, or a
// text value of one of its rows. That tells a batch from the bookkeeping around
// it. An empty match takes any transaction.
func (p *Proxy) DropCommitReply(match string) *Fault { return p.arm(dropCommitReply, match) }

// DelayCommit holds back the COMMIT of the next transaction that sends match,
// until Release. The server's session lives on even if the client leaves.
func (p *Proxy) DelayCommit(match string) *Fault { return p.arm(delayCommit, match) }

// PauseCopy stops the next COPY after its first piece of data, until Release.
func (p *Proxy) PauseCopy() *Fault { return p.arm(pauseCopy, "") }

func (p *Proxy) arm(kind faultKind, match string) *Fault {
	f := &Fault{proxy: p, kind: kind, match: []byte(match), struck: make(chan struct{}), released: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = f
	return f
}

// Await waits until the fault has struck, and fails the test if it never does.
func (f *Fault) Await() {
	f.proxy.t.Helper()
	select {
	case <-f.struck:
	case <-time.After(daemon.Patience):
		f.proxy.t.Fatal("the proxy's fault never struck")
	}
}

// Struck is closed once the fault has struck. Unlike Await, it serves any goroutine.
func (f *Fault) Struck() <-chan struct{} { return f.struck }

// CutClient waits until the fault has struck, then closes the client's side of
// that connection. The server sees nothing of it before Release.
func (f *Fault) CutClient() {
	f.proxy.t.Helper()
	f.Await()
	_ = f.victim.client.Close()
}

// Release delivers what the fault is holding back.
func (f *Fault) Release() { f.release.Do(func() { close(f.released) }) }
