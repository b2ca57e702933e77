package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

// clientThreads returns the main thread of each of a process's Kafka clients, the oldest first.
func clientThreads(t *testing.T, lockstep *harness.Process) (threads []int) {
	tasks := fmt.Sprintf("/proc/%d/task", lockstep.PID())
	entries, err := os.ReadDir(tasks)
	expectNoError(t, err)
	for _, entry := range entries {
		if name, _ := os.ReadFile(filepath.Join(tasks, entry.Name(), "comm")); string(name) == "rdk:main\n" {
			thread, _ := strconv.Atoi(entry.Name())
			threads = append(threads, thread)
		}
	}
	// Ids rise from the process's own, and may wrap round.
	slices.SortFunc(threads, func(a, b int) int { return int(uint32(a-lockstep.PID())) - int(uint32(b-lockstep.PID())) })
	return threads
}

// freezeThread stops one thread for good, as a deadlock does, while it is waiting.
func freezeThread(t *testing.T, lockstep *harness.Process, thread int) {
	const seize, interrupt = 0x4206, 0x4207
	ptrace := func(request uintptr) error {
		if _, _, errno := syscall.Syscall6(syscall.SYS_PTRACE, request, uintptr(thread), 0, 0, 0, 0); errno != 0 {
			return errno
		}
		return nil
	}
	awaitChange := func() error {
		_, err := syscall.Wait4(thread, nil, syscall.WALL, nil)
		return err
	}
	frozen := make(chan error)
	go func() {
		runtime.LockOSThread() // Only this thread is the tracer.
		err := ptrace(seize)
		for err == nil {
			if err = errors.Join(ptrace(interrupt), awaitChange()); err != nil {
				break
			}
			// Elsewhere it could hold a lock of malloc's, and so stop the other clients too.
			var call []byte
			call, err = os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/syscall", lockstep.PID(), thread))
			if err == nil && strings.HasPrefix(string(call), fmt.Sprint(syscall.SYS_FUTEX, " ")) {
				break
			}
			err = errors.Join(err, syscall.PtraceCont(thread, 0))
		}
		frozen <- err
		_ = awaitChange() // The process cannot end until its traced thread is reaped.
	}()
	expectNoError(t, <-frozen)
}

func TestADeadlockedReaderIsReplaced(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	lockstep := startIdle(env, topic, intoL)
	freezeThread(t, lockstep, clientThreads(t, lockstep)[1])
	lockstep.AwaitLog("reading from Kafka has stopped", "deadlocked")
	topic.Produce(numbered(0, 2, 100)...)
	awaitOnce(env, 100)

	freezeThread(t, lockstep, clientThreads(t, lockstep)[2])
	if code := lockstep.Term(); code != 0 {
		t.Errorf("stopping with a deadlocked reader gave exit code %d", code)
	}
}

func TestADeadlockedWatcherEndsTheRun(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	lockstep := startIdle(env, topic, intoL)
	freezeThread(t, lockstep, clientThreads(t, lockstep)[0])
	topic.Produce(numbered(0, 2, 100)...)
	expectWords(t, lockstep.ExpectExit(1).Log(), "has deadlocked", "start Lockstep again")
	env.DB.Expect(`SELECT count(owner) FROM kafka_offsets`, "0")
	env.Drain(intoL)
	awaitOnce(env, 100)
}
