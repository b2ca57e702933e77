package harness

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// lastRelease is the commit that users upgrade from.
const lastRelease = "28be5a1cfcf2242a7c6ca75637e707ac9131fcd4"

// ReleasedTree returns a folder with the files of the last release, from the checkout's history.
func ReleasedTree(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	archive := filepath.Join(dir, "release.tar")
	err := daemon.Run(exec.Command("git", "-C", Root(t), "archive", "--output", archive, lastRelease))
	if err != nil {
		err = fmt.Errorf("the last release is not in this checkout; in a shallow clone, run `git fetch --unshallow`: %w", err)
	} else {
		err = daemon.Run(exec.Command("tar", "-xf", archive, "-C", dir))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// ReleasedBinary builds the last release, with its own dependencies. That takes minutes the first time.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	dir := ReleasedTree(t)
	// With -trimpath, the build cache serves whatever the folder's name.
	if err := daemon.Run(exec.Command("go", "build", "-C", dir, "-trimpath", "-buildvcs=false", "-ldflags=-w", "./cmd/lockstep")); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "lockstep")
}
