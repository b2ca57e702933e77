package engine

import "sync/atomic"

// smallestShare keeps a batch worth its transaction, however many pipelines are behind.
const smallestShare = 256 << 10

// backlogs counts the workers that are behind, in all the pipelines of the process.
var backlogs atomic.Int64

// shareMemory shrinks the worker's batches while more workers are behind than its own pipeline
// has. So the pipelines of a process take no more for batches than the largest would alone.
func (w *worker) shareMemory() {
	switch {
	case w.fetcher.backlog && !w.behind:
		backlogs.Add(1)
	case !w.fetcher.backlog && w.behind:
		backlogs.Add(-1)
	}
	w.behind = w.fetcher.backlog
	whole, own := w.service.Batch.MaxBytes, w.service.Workers
	share := max(whole*own/max(own, int(backlogs.Load())), min(whole, smallestShare))
	w.usual.pace.bounds.MaxBytes, w.troubled.pace.bounds.MaxBytes = share, share
}
