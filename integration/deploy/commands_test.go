package deploy

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// run runs a command in dir, for as long as it takes, and returns its output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	// The variables of a `make test` around us are not for the make that we start.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "MAKE") || strings.HasPrefix(variable, "VERSION=")
	})
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// start runs cmd in dir until the test ends, and shows its output on failure.
func start(t *testing.T, cmd *exec.Cmd, dir string) *daemon.Process {
	t.Helper()
	cmd.Dir = dir
	process, err := daemon.Start(cmd, filepath.Join(t.TempDir(), "log"), syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("%v printed:\n%s", cmd, process.LogTail())
		}
	})
	return process
}

func expectSuccess(t *testing.T, process *daemon.Process) {
	t.Helper()
	if err := daemon.Await(t.Context(), func(context.Context) error {
		if process.Running() {
			return errors.New("the command did not end")
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	if state := process.State(); !state.Success() {
		t.Fatalf("the command failed: %v", state)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
