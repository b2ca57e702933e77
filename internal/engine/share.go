package engine

import "sync/atomic"

const (
	// smallestShare keeps a batch worth its transaction, however many pipelines are behind.
	smallestShare = 256 << 10
	// orderedWeight is for how many workers one counts that commits in order. Besides the usual
	// two batches it holds what waits for its turn, the next cut, and the rest of every chunk that those touch.
	orderedWeight = 4
)

// backlogs counts the workers that are behind, in all the pipelines of the process.
var backlogs atomic.Int64

// shareMemory shrinks the worker's batches while more workers are behind than its own pipeline
// has. So the pipelines of a process take no more for batches than the largest would alone.
func (w *worker) shareMemory() {
	weight := 1
	if w.ordering != nil {
		weight = orderedWeight
	}
	switch {
	case w.fetcher.backlog && !w.behind:
		backlogs.Add(int64(weight))
	case !w.fetcher.backlog && w.behind:
		backlogs.Add(-int64(weight))
	}
	w.behind = w.fetcher.backlog
	whole, own := w.service.Batch.MaxBytes, w.service.Workers
	share := max(whole*own/max(own, weight, int(backlogs.Load())), min(whole, smallestShare))
	w.usual.pace.bounds.MaxBytes, w.troubled.pace.bounds.MaxBytes = share, share
}
