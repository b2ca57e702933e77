package kafka

import (
	"maps"
	"slices"
	"time"
)

// A successor is a feed of another size, since a client's fetches cannot change. It connects while the old one is read.
type successor struct {
	sizer fetchSizer
	// done is closed once feed or err is set.
	done chan struct{}
	feed *feed
	err  error
}

// successorIsDue starts a successor if one is needed, and reports whether to change to it now.
func (r *Reader) successorIsDue() bool {
	if _, fixed := r.config.Properties[fetchSetting]; fixed {
		return false
	}
	if r.sizer.peak >= littleHeld {
		r.dropSuccessor() // One that waits is larger, and the reason for it has gone.
	}
	if r.successor != nil {
		select {
		case <-r.successor.done:
			return true
		default:
			return false
		}
	}
	sizer := r.sizer.next(time.Now(), r.unfetched)
	if sizer.size == r.sizer.size {
		r.sizer = sizer
		return false
	}
	next, positions := &successor{sizer: sizer, done: make(chan struct{})}, slices.Collect(maps.Values(r.positions))
	r.successor = next
	go func() {
		defer close(next.done)
		if next.feed, next.err = newFeed(r.config, sizer.size); next.err == nil {
			next.err = next.feed.find(positions)
		}
	}()
	return sizer.size < r.sizer.size // Reading on would bring more fetches that are too large.
}

// changeFeed goes on with the successor. If that fails, the old feed stays.
func (r *Reader) changeFeed() error {
	next := r.successor
	defer r.dropSuccessor()
	<-next.done
	if next.err == nil {
		next.err = next.feed.read(slices.Collect(maps.Values(r.positions)))
	}
	if next.err != nil {
		r.sizer = fetchSizer{size: r.sizer.size, peakFrom: time.Now(), askAt: time.Now().Add(peakLife)}
		return next.err
	}
	r.feedMu.Lock()
	defer r.feedMu.Unlock()
	r.feed, next.feed, r.sizer = next.feed, r.feed, next.sizer
	return nil
}

// dropSuccessor closes its feed in the background.
func (r *Reader) dropSuccessor() {
	if next := r.successor; next != nil {
		r.successor = nil
		go func() {
			<-next.done
			if next.feed != nil {
				next.feed.close()
			}
		}()
	}
}

// unfetched counts the offsets that the brokers have and the client has not. It is 0 while
// they include a topic that has not been met, since that may be compressed in any way.
func (r *Reader) unfetched() int {
	queue, positions, met := r.queue, slices.Collect(maps.Values(r.positions)), maps.Clone(r.met)
	count, _ := ask(r.client, func() (count int, _ error) { // A stuck client fails the fetch too.
		for _, at := range positions {
			behind := queue.behind(at.Partition, at.Offset)
			if behind > 0 && !met[at.Topic] {
				return 0, nil
			}
			count += behind
		}
		return count - queue.length(), nil
	})
	return count
}
