// Package daemon runs the child processes of the tests, the demo and the
// benchmark, and sees to it that none of them outlives its parent.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Process is a running or finished child.
type Process struct {
	cmd   *exec.Cmd
	log   string
	abort syscall.Signal
	done  chan struct{}
}

// Start runs cmd with its output appended to the file log, unless cmd directs
// it elsewhere. abort is the signal that ends the child at once: Kill sends it,
// and so does a watchdog if this process dies first.
func Start(cmd *exec.Cmd, log string, abort syscall.Signal) (*Process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = out
	}
	cmd.Stderr = out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := watchdog(`kill -"$1" "$2"`, strconv.Itoa(int(abort)), strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Signal(abort), cmd.Wait())
	}
	p := &Process{cmd: cmd, log: log, abort: abort, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // State has the outcome.
		dismiss()
		close(p.done)
	}()
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// State waits for the process to end, and returns how it did.
func (p *Process) State() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Signal sends sig. It does nothing once the process has ended.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill sends the abort signal and waits for the end.
func (p *Process) Kill() {
	p.Signal(p.abort)
	<-p.done
}

// Shutdown sends sig and waits for the end, killing a process that ignores it.
func (p *Process) Shutdown(sig syscall.Signal) {
	p.Signal(sig)
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.Kill()
	}
}

// Log returns the log file's contents.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of the log.
func (p *Process) LogTail() string {
	lines := strings.SplitAfter(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-60):], "")
}

// Await is like the function [Await], but gives up once the process has ended.
func (p *Process) Await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return Await(ctx, func(ctx context.Context) error {
		ended := !p.Running() // read first, so that check sees the last of its work
		err := check(ctx)
		if ended {
			cancel()
		}
		return err
	})
}

// AwaitReady polls probe until it succeeds. Failing that, the process is killed
// and the error quotes its log.
func (p *Process) AwaitReady(probe func(context.Context) error) error {
	if err := p.Await(context.Background(), probe); err != nil {
		p.Kill()
		return fmt.Errorf("%s did not come up: %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, p.LogTail())
	}
	return nil
}

// watchdog runs a shell script when this process dies, however it dies: the
// kernel then closes the pipe that the script is waiting on.
func watchdog(script string, args ...string) (dismiss func(), err error) {
	cmd := exec.Command("sh", append([]string{"-c", "read -r _; " + script, "watchdog"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}
