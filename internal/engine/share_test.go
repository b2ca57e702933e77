package engine

import (
	"testing"

	"github.com/lockstep/lockstep/internal/session"
)

func TestBatchesShareThePipelinesMemory(t *testing.T) {
	const whole = 16 << 20
	start := func(workers int, order *ordering) *worker {
		pipeline := &session.Pipeline{Workers: workers, Batch: session.Batch{MaxBytes: whole}}
		return &worker{service: &service{Session: &session.Session{Pipeline: pipeline}}, ordering: order}
	}
	expect := func(w *worker, behind bool, want int) {
		t.Helper()
		w.fetcher.backlog = behind
		w.shareMemory()
		if got := w.usual.pace.limit().bytes; got != want {
			t.Errorf("a batch may take %d bytes, want %d", got, want)
		}
	}

	// The one worker of a transactional mirror has the memory of all that there would be.
	expect(start(1, &ordering{}), false, whole/4)
	expect(start(8, &ordering{}), false, whole)
	mirror, plain := start(2, &ordering{}), start(2, nil)
	expect(mirror, true, whole/2)

	expect(plain, true, whole*2/5)
	expect(mirror, false, whole/2)
	expect(plain, true, whole)
	expect(plain, false, whole)
}
