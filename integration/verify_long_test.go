//go:build long

package integration

import (
	"flag"
	"testing"
)

var verifySeeds = flag.Int("verify-seeds", 20, "how many random pipelines to verify and rebuild")

func TestVerifyAndRebuildEveryKindOfPipeline(t *testing.T) {
	seeds := make([]uint64, *verifySeeds)
	for i := range seeds {
		seeds[i] = uint64(i)
	}
	verifyRandomPipelines(t, seeds...)
}
