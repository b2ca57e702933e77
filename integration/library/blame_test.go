package library

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/record"
)

// withCulprit tests a transform and a hook that each call fail for the number 6,
// among 1 to 10 on two partitions. By then the hook has written its batch to seen.
func withCulprit(t *testing.T, test func(r *rig, fail *func() error, tables []string)) {
	t.Parallel()
	for _, part := range []string{"transform", "hook"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			r.config.Workers = 1 // so that the partitions share batches
			var fail func() error
			inspect := func(rec *record.Record) error {
				if n, err := numberOf(rec); n != 6 {
					return err
				}
				return fail()
			}
			r.send(1, 10)
			if part == "transform" {
				r.config.Transform = func(_ context.Context, m *etl.Message) error { return inspect(m.Record) }
				test(r, &fail, []string{"l"})
				return
			}
			r.DB.Exec(createSeen)
			r.config.Hook = func(ctx context.Context, tx etl.Tx, records []record.Record) error {
				err := noteSeen(ctx, tx, records)
				for i := 0; err == nil && i < len(records); i++ {
					err = inspect(&records[i])
				}
				return err
			}
			test(r, &fail, []string{"l", "seen"})
		})
	}
}

func TestRejectMakesOneDeadLetter(t *testing.T) {
	withCulprit(t, func(r *rig, fail *func() error, tables []string) {
		*fail = func() error { return record.Rejectf("unlucky", "%s is private", "hunter2") }
		must(r.t, r.drain())
		for _, table := range tables {
			r.DB.Expect(`SELECT array_agg(n ORDER BY n) FROM `+table, "{1,2,3,4,5,7,8,9,10}")
		}
		r.DB.Expect(`SELECT convert_from(value, 'UTF8'), code, reason LIKE '%hunter2 is private%' FROM kafka_dead_letters`, `{"n":6}|unlucky|t`)
		if strings.Contains(r.log.String(), "hunter2") {
			r.t.Error("the log has the detail of a Reject")
		}
	})
}

func TestRetryTriesAgainWithoutAHold(t *testing.T) {
	withCulprit(t, func(r *rig, fail *func() error, tables []string) {
		var calls atomic.Int32
		*fail = func() error {
			if calls.Add(1) <= 3 {
				return record.Retry(errors.New("the rates service is busy"))
			}
			return nil
		}
		must(r.t, r.drain()) // A hold would end it with ErrHeld.
		for _, table := range tables {
			r.awaitOnce(table, 10)
		}
		if calls.Load() < 4 || !strings.Contains(r.log.String(), "the rates service is busy") {
			r.t.Errorf("got %d calls, want at least 4 and the cause in the log", calls.Load())
		}
	})
}

func TestAnyOtherErrorHoldsUntilItIsGone(t *testing.T) {
	testHold(t, "the licence has run out", func() error { return errors.New("the licence has run out") })
}

func TestAnErrorThatLooksLikeALostConnectionHolds(t *testing.T) {
	testHold(t, "unexpected EOF", func() error { return io.ErrUnexpectedEOF })
}

func TestAMissingFileHolds(t *testing.T) {
	testHold(t, "no such file", func() error { return &fs.PathError{Op: "open", Path: "rates.csv", Err: syscall.ENOENT} })
}

func TestAPanicHoldsUntilItIsGone(t *testing.T) {
	testHold(t, "blame_test.go", func() error { panic("hunter2") })
}

func testHold(t *testing.T, cause string, failure func() error) {
	withCulprit(t, func(r *rig, fail *func() error, tables []string) {
		var mended atomic.Bool
		*fail = func() error {
			if mended.Load() {
				return nil
			}
			return failure()
		}
		r.start()
		r.DB.Await(`SELECT partition, "offset", hold_detail LIKE '%`+cause+`%' FROM kafka_offsets ORDER BY 1`, "0|2|t", "1|5|NULL")
		for _, table := range tables {
			r.DB.Expect(`SELECT array_agg(n ORDER BY n) FROM `+table, "{1,2,3,4,5,7,9}")
		}

		mended.Store(true)
		for _, table := range tables {
			r.awaitOnce(table, 10)
		}
		r.DB.Await(`SELECT count(hold_reason), sum(rejected) FROM kafka_offsets`, "0|0")
		if log := r.log.String(); !strings.Contains(log, cause) || strings.Contains(log, "hunter2") {
			r.t.Error("want the cause in the log, and never a panic's value")
		}
	})
}
