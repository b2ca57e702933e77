package integration

import (
	"errors"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

func TestCheckBesideAFirstRunKnowsItsTables(t *testing.T) {
	t.Parallel()
	// Whichever of the two comes second, the first run makes the tables between them.
	for name, statement := range map[string]string{
		"names":   "relname = ANY ($2::text[]) ORDER BY 1",
		"version": "c.relname = 'lockstep_migrations'",
	} {
		t.Run(name, func(t *testing.T) {
			env, _ := newLog(t, 1)
			stall := throughProxy(t, env).Obstruct(statement, relay.Stall)
			check := env.Command(intoL, "check")
			harness.Await(t, func() error {
				select {
				case <-stall.Struck:
					return nil
				default:
					return errors.New("check has not sent " + statement)
				}
			})
			env.DatabaseURL = env.DB.URL
			env.Command(intoL, "migrate", "up").ExpectExit(0)
			stall.Remove()
			if exit := check.Wait(); exit != 0 {
				t.Errorf("check exited with %d:\n%s", exit, check.Stdout())
			}
		})
	}
}
