package gate

import (
	"maps"
	"sync"
	"time"

	"github.com/lockstep/lockstep/offsets"
)

// Deadlines gives all the records that were in Kafka when a wait began the deadline of that wait. Goroutines may share it.
type Deadlines struct {
	Wait time.Duration

	mu sync.Mutex
	// looks are in the order of time.
	looks []look
}

// A look has where the logs ended at some time.
type look struct {
	at   time.Time
	ends map[offsets.Partition]int64
}

// Note takes in where the logs ended before now. It keeps about one look for each second of the wait.
func (d *Deadlines) Note(ends map[offsets.Partition]int64, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := len(d.looks)
	if n > 0 {
		latest := maps.Clone(d.looks[n-1].ends) // For any log that has not answered.
		maps.Copy(latest, ends)
		ends = latest
	}
	if n > 1 && now.Sub(d.looks[n-2].at) < time.Second {
		d.looks = d.looks[:n-1]
	}
	d.looks = append(d.looks, look{now, ends})
	d.forget(now)
}

// Passed returns the offset below which a partition's records have been in Kafka for the whole wait.
func (d *Deadlines) Passed(p offsets.Partition, now time.Time) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(now)
	if len(d.looks) == 0 || now.Sub(d.looks[0].at) < d.Wait {
		return 0
	}
	return d.looks[0].ends[p]
}

// forget leaves, of the looks whose deadline has passed, only the latest.
func (d *Deadlines) forget(now time.Time) {
	for len(d.looks) > 1 && now.Sub(d.looks[1].at) >= d.Wait {
		d.looks = d.looks[1:]
	}
}
