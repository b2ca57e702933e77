package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/lockstep/lockstep/integration/chaos/checker"
	"github.com/lockstep/lockstep/integration/harness"
)

const exitDiffers = 4

// verify runs the real build's verify, which must agree with the checker, and returns what it prints.
func (r *rig) verify(verdict *checker.Verdict) string {
	cmd := exec.CommandContext(r.t.Context(), harness.Binary(r.t), "verify", "-c", r.config, "--log-level", "warn")
	cmd.Env = append(os.Environ(), "ASSIGNMENT=direct", "DATABASE_URL="+r.proxy.URL)
	began := time.Now()
	printed, err := cmd.CombinedOutput()
	want := 0
	if len(verdict.Anomalies) > 0 {
		want = exitDiffers
	}
	if cmd.ProcessState.ExitCode() != want {
		r.t.Errorf("by the checker, verify should exit with %d, and it ended with %v:\n%s", want, err, printed)
	}
	return fmt.Sprintf("lockstep verify, in %.1f s:\n%s", time.Since(began).Seconds(), printed)
}
