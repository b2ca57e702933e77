package relay

import (
	"bytes"
	"maps"
	"sync"
	"time"
)

// Stall is the delay of an obstacle that lets nothing pass until it is removed.
const Stall = 24 * time.Hour

// An Obstacle delays data in both directions.
type Obstacle struct {
	// Struck is closed once data has met it.
	Struck chan struct{}

	relay    *Relay
	links    map[*link]bool // nil for all
	match    []byte
	delay    time.Duration
	striking sync.Once
	removed  chan struct{}
}

// Obstruct delays each piece of data that contains match, which may be empty.
func (r *Relay) Obstruct(match string, delay time.Duration) *Obstacle {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.place(&Obstacle{match: []byte(match), delay: delay})
}

// StallOpen stalls the connections that are open, and lets new ones work.
func (r *Relay) StallOpen() *Obstacle {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.place(&Obstacle{links: maps.Clone(r.links), delay: Stall})
}

func (r *Relay) place(o *Obstacle) *Obstacle {
	o.Struck, o.relay, o.removed = make(chan struct{}), r, make(chan struct{})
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
	if o.links != nil && !o.links[l] || !bytes.Contains(data, o.match) {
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
