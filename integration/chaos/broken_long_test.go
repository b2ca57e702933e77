//go:build long

package chaos

import "testing"

func TestChaosCatchesEveryBrokenBuild(t *testing.T) {
	for _, build := range brokenBuilds {
		t.Run(build.name, build.expectCaught)
	}
}
