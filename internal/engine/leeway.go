package engine

import (
	"context"
	"hash/maphash"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/offsets"
)

// A cut keeps each key's records in order, and nothing else. So where the others cannot reach it for want of
// a parent, which may lie past it, records go ahead as long as the others have none of their keys left before it.

const (
	// mostLeeway bounds the records whose keys are compared at once.
	mostLeeway = 100_000
	// leewayTimeout is how long that may take, before the cut stands as it is.
	leewayTimeout = choreTimeout / 2
)

// seekLeeway opens a cut for the records that may go ahead, or notes that there are none.
func (m *marker) seekLeeway(ctx context.Context, h *hearing) error {
	reading, cancel := context.WithTimeout(ctx, leewayTimeout)
	defer cancel()
	below, err := m.firstSharedKey(reading, h)
	if err != nil && (ctx.Err() != nil || reading.Err() == nil) {
		return err
	}
	if err != nil || below <= h.wait.Offset {
		h.wait.Tried, h.verdict.Notice.Tried = h.verdict.Left, h.verdict.Left
		return nil
	}
	if err := m.Store.NoteLeeway(ctx, h.Partition); err != nil {
		return err
	}
	h.wait.LeewayBelow, h.verdict = below, &gate.Verdict{Open: true}
	return nil
}

// firstSharedKey returns the offset of the first record at a cut whose key another partition may have yet to apply before it.
func (m *marker) firstSharedKey(ctx context.Context, h *hearing) (int64, error) {
	seed, firsts := maphash.MakeSeed(), map[uint64]int64{}
	own := offsets.Range{Partition: h.Partition, From: h.wait.Offset, To: h.wait.Offset + mostLeeway}
	below, err := m.Cluster.Keys(ctx, own, func(key []byte, offset int64) {
		if _, met := firsts[maphash.Bytes(seed, key)]; !met {
			firsts[maphash.Bytes(seed, key)] = offset
		}
	})
	for _, mark := range h.verdict.Notice.Marks {
		if err != nil || len(firsts) == 0 || below == own.From {
			break
		}
		left := offsets.Range{Partition: mark.Partition, From: m.rows[mark.Partition].Offset, To: mark.Offset}
		_, err = m.Cluster.Keys(ctx, left, func(key []byte, _ int64) {
			if first, shared := firsts[maphash.Bytes(seed, key)]; shared {
				below = min(below, first)
			}
		})
	}
	return below, err
}
