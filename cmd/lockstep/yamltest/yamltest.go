// Package yamltest lets the tests of other packages read YAML exactly as the command does,
// so that they can run the manual's examples.
package yamltest

import (
	"os"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
)

// Load reads the file at path into a T, with the variables of the environment. A fault in the file ends the test.
func Load[T any](t testing.TB, path string) T {
	t.Helper()
	config, _, err := yamlconfig.Load[T](path, os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	return config
}
