package integration

import (
	"net/http"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/registry"
)

func TestARegistryThatHidesASubjectHoldsAndThenGivesTheTopicsOwnSchema(t *testing.T) {
	t.Parallel()
	const id, qty = `{"name":"id","type":"int"}`, `{"name":"qty","type":"int"}`
	server := registry.New(t, registry.Options{})
	env := harness.New(t)
	env.DB.Exec(`CREATE TABLE t (id int, qty int)`)
	topic := env.Topic(1)
	server.Add(t, "other", registry.Avro, `{"type":"record","name":"T","fields":[`+qty+`,`+id+`]}`)
	own := server.Add(t, ":.linked:"+topic.Name+"-value", registry.Avro, `{"type":"record","name":"T","fields":[`+id+`,`+qty+`]}`)
	topic.Produce(framedRecord(own, "\x02\x0e"))

	server.Fail(registry.Answer(http.StatusNotFound, `{"error_code":40403}`))
	env.Run("format: " + registryFormat(server) + "\ntables: [{name: t}]").AwaitLog("may read the subject " + topic.Name + "-value")
	server.Heal()
	env.DB.Await(`TABLE t`, "1|7")
	env.DB.Expect(`SELECT count(*) FROM kafka_dead_letters`, "0")
}
