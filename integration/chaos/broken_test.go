package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/chaos/checker"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

// A patch replaces the only occurrence of old in one of the product's files.
type patch struct{ file, old, new string }

const (
	guardCall   = `w.Store.Advance(statements, w.Owner, steps)`
	afterCommit = "\t\t\treturn w.verify()\n\t\t})\n"
)

type brokenBuild struct {
	name    string
	patches []patch
	script  func(*rig)
	want    checker.Anomaly
}

var brokenBuilds = []brokenBuild{
	{"no guard", []patch{
		{"internal/offsetstore/advance.go", `WHERE stored.owner = $2::uuid AND stored."offset" = excluded.batch_start`, `WHERE $2::uuid IS NOT NULL`},
		// Or a slow takeover would let a time-out end the former owner's batch in the guard's place.
		{"txsink/writer.go", `timeout: minTimeout,`, `timeout: maxTimeout,`},
	}, wakeFormerOwner, checker.Doubled},

	{"offsets in a second transaction", []patch{
		{"txsink/attempt.go", guardCall, ``},
		{"txsink/attempt.go", afterCommit, afterCommit + `
			if err == nil {
				var second pgx.Batch
				w.Store.Advance(&second, w.Owner, steps)
				err = w.Store.Transact(ctx, lockTimeout, func(tx pgx.Tx) error { return tx.SendBatch(ctx, &second).Close() })
			}
		`},
	}, loseCommitReply, checker.Doubled},

	// The guard would stop a retry that looked at the stored offset, so this one does not look.
	{"unknown commit retried blindly", []patch{
		{"txsink/attempt.go", afterCommit, afterCommit + `
			if err != nil && pg.Passing(err) {
				err = w.transact(ctx, a, func(statements *pgx.Batch) {
					for _, step := range steps {
						statements.Queue("UPDATE kafka_offsets SET \"offset\" = $1 WHERE partition = $2", step.To, step.Number)
					}
				}, func(ctx context.Context, tx pgx.Tx) error { return w.storeLetters(ctx, tx, a) })
			}
		`},
	}, loseCommitReply, checker.Doubled},

	{"read_uncommitted", []patch{
		{"internal/kafka/settings.go", `"read_committed",`, `"read_uncommitted",`},
	}, abortTransaction, checker.AbortedRead},
}

// Each build takes long to compile, so the others are left to `make chaos`.
func TestABuildWithNoGuardIsCaught(t *testing.T) { brokenBuilds[0].expectCaught(t) }

// expectCaught runs the script on the broken build, which the checker and verify must catch,
// and on the real one, which shows that the patch is what was caught.
func (build brokenBuild) expectCaught(t *testing.T) {
	t.Run("patched", func(t *testing.T) {
		verdict := play(t, buildPatched(t, build.patches), build.script)
		if t.Log(verdict); verdict.Anomalies[build.want] == 0 {
			t.Errorf("the checker found nothing %s", build.want)
		}
	})
	t.Run("real", func(t *testing.T) {
		if verdict := play(t, harness.Binary(t), build.script); len(verdict.Anomalies) > 0 {
			t.Error(verdict)
		}
	})
}

func buildPatched(t *testing.T, patches []patch) string {
	root, dir := harness.Root(t), t.TempDir()
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, p := range patches {
		original, patched := filepath.Join(root, p.file), filepath.Join(dir, strings.ReplaceAll(p.file, "/", "_"))
		from := original
		if overlay.Replace[original] != "" {
			from = patched
		}
		text, err := os.ReadFile(from)
		must(t, err)
		if count := strings.Count(string(text), p.old); count != 1 {
			t.Fatalf("the patch no longer applies: %s has %q %d times", p.file, p.old, count)
		}
		must(t, os.WriteFile(patched, []byte(strings.Replace(string(text), p.old, p.new, 1)), 0o600))
		overlay.Replace[original] = patched
	}
	text, err := json.Marshal(overlay)
	must(t, err)
	file, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "lockstep")
	must(t, os.WriteFile(file, text, 0o600))
	must(t, daemon.Run(exec.Command("go", "build", "-C", root, "-buildvcs=false", "-ldflags=-w", "-overlay", file, "-o", binary, "./cmd/lockstep")))
	return binary
}

func play(t *testing.T, binary string, script func(*rig)) *checker.Verdict {
	r := newRig(t, binary, broker.Shared(t), broker.Shared(t), postgres.New(t), 1)
	script(r)
	verdict := r.judge(r.db)
	t.Log(r.verify(verdict))
	return verdict
}

const scriptRound = 100

// finish runs an instance until it has stored a new round, and stops it.
func (r *rig) finish(i *instance) {
	round := r.send(r.newProducer(false), scriptRound, false)
	must(r.t, i.start())
	must(r.t, r.awaitStored(r.t.Context(), round))
	must(r.t, i.stop(r.t.Context()))
}

// wakeFormerOwner holds one instance's batch back until another has written the same records.
func wakeFormerOwner(r *rig) {
	round := r.send(r.newProducer(false), scriptRound, false)
	former, heir := r.newInstance("direct"), r.newInstance("direct")
	// The heir is launched beforehand, so that the batch does not time out meanwhile.
	gate := heir.relay.Obstruct("", relay.Stall)
	must(r.t, heir.start())
	must(r.t, awaitStrike(r.t.Context(), gate.Struck))
	batch := former.relay.Obstruct("excluded.batch_start", relay.Stall)
	must(r.t, former.start())
	must(r.t, awaitStrike(r.t.Context(), batch.Struck))

	gate.Remove()
	must(r.t, r.awaitStored(r.t.Context(), round))
	batch.Remove()
	must(r.t, former.stop(r.t.Context())) // It finishes the batch first.
	must(r.t, r.awaitStored(r.t.Context(), round))
	must(r.t, heir.stop(r.t.Context()))
}

func loseCommitReply(r *rig) {
	drop := r.proxy.DropCommitReply(batchMark)
	r.finish(r.newInstance("direct"))
	drop.Await()
}

func abortTransaction(r *rig) {
	r.send(r.newProducer(true), scriptRound, true)
	r.finish(r.newInstance("direct"))
}
