package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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

func hasServer(dir string) bool {
	_, err := exec.LookPath(filepath.Join(dir, "postgres"))
	return err == nil
}
