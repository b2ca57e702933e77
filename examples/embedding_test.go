package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/daemon"
)

func TestEmbeddingRunsInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	e := setUp(t, "embedding", 1)
	if lines := strings.Count(e.read("main.go"), "\n"); lines >= 40 {
		t.Errorf("the program has %d lines, want under 40", lines)
	}
	e.runProgram()
}

// runProgram builds the example's main.go against this checkout, and runs it on its records.
func (e *example) runProgram() {
	const module = "github.com/lockstep/lockstep"
	t := e.t
	sums, err := os.ReadFile("../go.sum")
	if err != nil {
		t.Fatal(err)
	}
	e.WriteFile("go.sum", string(sums)) // so that no checksum is looked up
	e.WriteFile("main.go", e.read("main.go"))
	for _, args := range [][]string{
		{"mod", "init", "example.com/readings"},
		{"mod", "edit", "-require", module + "@v0.0.0", "-replace", module + "=" + harness.Root(t)},
		{"build", "-mod=mod", "-buildvcs=false", "-ldflags=-w", "-o", "readings", "."},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir = e.Dir
		if err := daemon.Run(cmd); err != nil {
			t.Fatal(err)
		}
	}

	e.topic.Produce(e.samples()...)
	cmd := exec.Command(filepath.Join(e.Dir, "readings"))
	cmd.Env = append(os.Environ(), e.Vars...)
	process, err := daemon.Start(cmd, filepath.Join(e.Dir, "log"), syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	e.awaitReadme()
	process.Shutdown(syscall.SIGINT)
	if state := process.State(); !state.Success() {
		t.Errorf("after Ctrl-C: %v\n%s", state, process.LogTail())
	}
}
