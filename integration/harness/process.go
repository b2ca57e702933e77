package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// Process is one run of lockstep. It is killed when its test ends, and its log
// is shown if that test failed.
type Process struct {
	t       testing.TB
	process *daemon.Process
	stdout  string
}

// Start starts lockstep with exactly these arguments.
func (e *Env) Start(args ...string) *Process {
	t := e.t
	t.Helper()
	dir := t.TempDir()
	stdout, err := os.Create(filepath.Join(dir, "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	binary := e.Binary
	if binary == "" {
		binary = Binary(t)
	}
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdout = e.Dir, append(os.Environ(), e.Vars...), stdout
	process, err := daemon.Start(cmd, filepath.Join(dir, "stderr"), syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Kill()
		if _, report, raced := strings.Cut(process.Log(), "WARNING: DATA RACE"); raced {
			t.Errorf("lockstep has a data race:%.8000s", report)
		}
		if t.Failed() {
			t.Logf("lockstep %s (%v) logged:\n%s", strings.Join(args, " "), process.State(), process.LogTail())
		}
	})
	return &Process{t: t, process: process, stdout: stdout.Name()}
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() { p.process.Kill() }

// Term sends SIGTERM and returns the exit code.
func (p *Process) Term() int {
	p.t.Helper()
	p.process.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Stop freezes the process with SIGSTOP. Its threads work on until one of them
// has taken the signal, so Stop waits for that where /proc can tell.
func (p *Process) Stop() {
	p.t.Helper()
	p.process.Signal(syscall.SIGSTOP)
	Await(p.t, func() error {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		if err == nil && !strings.Contains(string(status), "\nState:\tT") {
			return errors.New("lockstep has not stopped")
		}
		return nil
	})
}

// Cont wakes the process with SIGCONT.
func (p *Process) Cont() { p.process.Signal(syscall.SIGCONT) }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool { return p.process.Running() }

// PID returns the process id.
func (p *Process) PID() int { return p.process.PID() }

// Wait waits for the end and returns the exit code, which is -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.process.Done():
	case <-time.After(daemon.Patience):
		p.t.Fatal("lockstep did not exit")
	}
	return p.process.State().ExitCode()
}

// ExpectExit waits for the end, and fails the test on any other exit code.
func (p *Process) ExpectExit(want int) *Process {
	p.t.Helper()
	if got := p.Wait(); got != want {
		p.t.Fatalf("lockstep exited with %d, want %d", got, want)
	}
	return p
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string {
	p.t.Helper()
	text, err := os.ReadFile(p.stdout)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(text)
}

// Log returns the standard error so far.
func (p *Process) Log() string { return p.process.Log() }

// AwaitLog waits for a line of the log that has all the parts, and returns it.
func (p *Process) AwaitLog(parts ...string) string {
	p.t.Helper()
	var found string
	err := p.process.Await(p.t.Context(), func(context.Context) error {
		for line := range strings.Lines(p.Log()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				found = line
				return nil
			}
		}
		return fmt.Errorf("lockstep logged no line with %q", parts)
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return found
}

// Await polls check until it returns nil, and fails the test with its last
// error if it never does.
func Await(t testing.TB, check func() error) {
	t.Helper()
	if err := daemon.Await(t.Context(), func(context.Context) error { return check() }); err != nil {
		t.Fatalf("gave up waiting: %v", err)
	}
}
