package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

const playParent = "LOCKSTEP_TEST_PLAY_PARENT"

func TestNothingOutlivesAKilledParent(t *testing.T) {
	if os.Getenv(playParent) != "" {
		startChildAndDie(t)
	}
	parent := exec.Command(os.Args[0], "-test.run="+t.Name())
	parent.Env = append(os.Environ(), playParent+"=1")
	// The child shares the parent's output, which therefore ends when both have.
	out, _ := parent.Output()
	dir := strings.TrimSpace(string(out))
	if !filepath.IsAbs(dir) {
		t.Fatalf("the parent and its child printed %q, want only a folder", out)
	}
	if err := daemon.Await(t.Context(), func(context.Context) error {
		if _, err := os.Stat(dir); err == nil {
			return fmt.Errorf("%s is still there", dir)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
}

func startChildAndDie(t *testing.T) {
	dir, err := daemon.TempDir("orphan")
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command("sleep", "3600")
	child.Stdout = os.Stdout
	if _, err := daemon.Start(child, filepath.Join(dir.Path, "log"), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	fmt.Println(dir.Path)
	if err := syscall.Kill(os.Getpid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	select {}
}

func TestAFailedStartQuotesTheLog(t *testing.T) {
	process, err := daemon.Start(exec.Command("sh", "-c", "echo no such port >&2"), filepath.Join(t.TempDir(), "log"), syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	err = process.AwaitReady(func(context.Context) error { return io.EOF })
	if !errors.Is(err, io.EOF) || !strings.Contains(err.Error(), "no such port") {
		t.Errorf("got %v, want the probe's error and the log", err)
	}
}
