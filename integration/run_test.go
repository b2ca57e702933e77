package integration

import "testing"

func TestRecordsLandAndARestartGoesOn(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 2)
	topic.Produce(numbered(0, 1, 100)...)
	first := env.Run(intoL)
	topic.Produce(numbered(1, 101, 200)...)
	awaitOnce(env, 200)
	if code := first.Term(); code != 0 {
		t.Fatalf("SIGTERM gave exit code %d", code)
	}
	env.DB.Expect(`SELECT partition, "offset", applied, owner FROM kafka_offsets ORDER BY 1`, "0|100|100|NULL", "1|100|100|NULL")

	topic.Produce(numbered(0, 201, 300)...)
	env.Drain(intoL)
	awaitOnce(env, 300)
}
