//go:build long

package examples

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

func TestTheReleasedExamplesRunUnchanged(t *testing.T) {
	released := filepath.Join(harness.ReleasedTree(t), "examples")
	runExamples(t, released)
	t.Run("embedding", func(t *testing.T) { setUp(t, filepath.Join(released, "embedding"), 1).runProgram() })
	t.Run("orders", func(t *testing.T) {
		e := setUp(t, filepath.Join(released, "orders"), 1)
		e.topic.Send(`{"id":1,"user_id":2,"status":"paid","amount":3.50,"qty":1,"created_at":"2026-01-31T12:00:00Z"}`)
		// Its topic's name is fixed, and tests share a broker.
		e.Drain(strings.Replace(e.read("lockstep.yaml"), "[orders]", "["+e.topic.Name+"]", 1))
		e.DB.Expect(`SELECT id, amount FROM orders`, "1|3.50")
	})
}
