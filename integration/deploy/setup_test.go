package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

// TestSetUp runs the script on a PATH that lacks Maven and Chromium, and whose apt-get only says what it is asked.
func TestSetUp(t *testing.T) {
	const (
		packages  = " --no-install-recommends maven chromium "
		installed = "apt-get install -y -qq" + packages + "?exact-name(chromium-sandbox)\n"
		pastable  = "As root, run:\napt-get update && apt-get install -y" + packages + "'?exact-name(chromium-sandbox)'\n"
	)
	for name, c := range map[string]struct {
		target, user, sudo, ending string
	}{
		"as root":          {"test", "0", "", installed},
		"through sudo":     {"test", "1000", `[ "$1" = -n ] && shift && "$@"`, installed},
		"sudo refuses":     {"test", "1000", "exit 1", pastable},
		"there is no sudo": {"test", "1000", "", pastable},
		"nothing lacks":    {"demo", "1000", "", ""},
	} {
		bin := t.TempDir()
		stubs := map[string]string{"id": "echo " + c.user, "sudo": c.sudo, "apt-get": `echo apt-get "$@"`}
		for _, program := range []string{"make", "cc", "git", "java", "pgbouncer", "promtool"} {
			stubs[program] = "true"
		}
		for _, program := range []string{"bash", "env", "sed", "sort"} {
			stubs[program] = "exec " + strings.TrimSpace(run(t, bin, "sh", "-c", "command -v "+program)) + ` "$@"`
		}
		for program, script := range stubs {
			if script == "" {
				continue
			}
			if err := os.WriteFile(filepath.Join(bin, program), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command(filepath.Join(harness.Root(t), "integration/setup.sh"), c.target)
		cmd.Env = []string{"PATH=" + bin, "LOCKSTEP_TEST_PG_BIN=the-users-own"}
		out, err := cmd.CombinedOutput()
		if !strings.HasSuffix(string(out), c.ending) || c.ending == "" && len(out) > 0 || (err != nil) != (c.ending == pastable) {
			t.Errorf("%s: %v, after:\n%s", name, err, out)
		}
	}
}
