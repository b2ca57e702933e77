// Package harness runs the real lockstep binary between real Apache Kafka and
// real PostgreSQL.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		env := harness.New(t)
//		env.DB.Exec(`CREATE TABLE t (id int)`)
//		env.Topic(1).Send(`{"id":1}`)
//		lockstep := env.Run(`tables: [{name: t}]`)
//		env.DB.Await(`TABLE t`, "1")
//		lockstep.Kill()
//	}
//
// The servers come from the packages postgres and broker, and faults between
// Lockstep and its database from proxy and pgbouncer. LOCKSTEP_TEST_BINARY
// names a binary to test in place of a fresh build.
package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

var buildDir *daemon.Dir

var sharedBinary = sync.OnceValues(func() (path string, err error) {
	if buildDir, err = daemon.TempDir("build"); err != nil {
		return "", err
	}
	return Build(buildDir.Path)
})

// Main runs the tests, then stops the shared servers that they started. Call it
// from TestMain.
func Main(m *testing.M) {
	m.Run()
	broker.CloseShared()
	postgres.CloseShared()
	if buildDir != nil {
		buildDir.Remove()
	}
}

// Binary returns the path of lockstep, which is built on first use.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := sharedBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Build compiles lockstep into dir and returns its path. The working directory
// must be inside the checkout. Tests that have the race detector get a binary
// that has it too.
func Build(dir string) (string, error) {
	if existing := os.Getenv("LOCKSTEP_TEST_BINARY"); existing != "" {
		return filepath.Abs(existing)
	}
	return BuildProgram(dir, "cmd/lockstep")
}

// BuildProgram builds a main package, named from the top of the checkout, into
// dir, and returns the program's path.
func BuildProgram(dir, pkg string) (string, error) {
	path := filepath.Join(dir, filepath.Base(pkg))
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	// Leaving out the debug information halves the time to link.
	return path, daemon.Run(exec.Command("go", "build", "-buildvcs=false", "-race="+strconv.FormatBool(race), "-ldflags=-w", "-o", path,
		"github.com/lockstep/lockstep/"+pkg))
}

// Root returns the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatalf("go env GOMOD: %v", err)
	}
	return filepath.Dir(strings.TrimSpace(string(gomod)))
}
