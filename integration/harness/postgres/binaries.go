package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// binDir finds the folder of the server's programs, which most systems keep
// off PATH.
func binDir() (string, error) {
	if dir := os.Getenv("LOCKSTEP_TEST_PG_BIN"); dir != "" {
		if !hasServer(dir) {
			return "", fmt.Errorf("LOCKSTEP_TEST_PG_BIN: %s has no postgres program; name the bin folder of a PostgreSQL server", dir)
		}
		return filepath.Abs(dir)
	}
	var candidates []string
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		candidates = append(candidates, strings.TrimSpace(string(out)))
	}
	if path, err := exec.LookPath("postgres"); err == nil {
		candidates = append(candidates, filepath.Dir(path))
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",
		"/usr/pgsql-*/bin",
		"/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
	} {
		dirs, _ := filepath.Glob(pattern) // fails only for a malformed pattern
		slices.Reverse(dirs)              // newest first
		candidates = append(candidates, dirs...)
	}
	if i := slices.IndexFunc(candidates, hasServer); i >= 0 {
		return candidates[i], nil
	}
	return "", errors.New("no PostgreSQL server found: install the package postgresql (apt-get install postgresql, or brew install postgresql), or set LOCKSTEP_TEST_PG_BIN to its bin folder")
}

// releaseDir finds the programs of one major version, or installs them from conda-forge.
func releaseDir(major int) (string, error) {
	// Not in the user's cache, which the server's account may be unable to read.
	installed := filepath.Join(os.TempDir(), fmt.Sprintf("lockstep-postgresql-%d", major), "bin")
	for _, dir := range []string{fmt.Sprintf("/usr/lib/postgresql/%d/bin", major), fmt.Sprintf("/usr/pgsql-%d/bin", major), installed} {
		if hasServer(dir) {
			return dir, nil
		}
	}
	install := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Dir(installed),
		"--channel", "conda-forge", fmt.Sprintf("postgresql=%d", major))
	if err := daemon.Run(install); err != nil {
		return "", fmt.Errorf("no PostgreSQL %d: install the package postgresql-%[1]d, or micromamba, which fetches it: %w", major, err)
	}
	return installed, nil
}

func hasServer(dir string) bool {
	_, err := exec.LookPath(filepath.Join(dir, "postgres"))
	return err == nil
}
