package propose_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/propose"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/record"
)

func proposalFor(t *testing.T, request propose.Request, values ...string) *propose.Proposal {
	t.Helper()
	var records []record.Record
	for _, value := range values {
		records = append(records, record.Record{Value: []byte(value)})
	}
	proposal, err := request.Propose(t.Context(), records)
	if err != nil {
		t.Fatal(err)
	}
	return proposal
}

func TestTheFileLoadsAsMeantAndHasNoSecret(t *testing.T) {
	const awkward = `a "b" #c: ${D} é`
	request := propose.Request{Brokers: []string{"[::1]:9092"}, Topic: "1.Shop-Events", Group: "null", Properties: map[string]string{
		"client.id": awkward, "sasl.password": "hunter2", "ssl.key.pem": "hunter2", "sasl.oauthbearer.client.secret": "hunter2",
	}}
	text, variables := proposalFor(t, request, `{"id":1}`).YAML()
	want := "KAFKA_SASL_OAUTHBEARER_CLIENT_SECRET KAFKA_SASL_PASSWORD KAFKA_SSL_KEY_PEM DATABASE_URL"
	if strings.Contains(text, "hunter2") || strings.Join(variables, " ") != want {
		t.Errorf("the variables are %v, in:\n%s", variables, text)
	}
	path := filepath.Join(t.TempDir(), "lockstep.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, _, err := yamlconfig.Load[etl.Config](path, func(name string) (string, bool) { return name, true })
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	if config.Group != "null" || config.Kafka.Brokers[0] != "[::1]:9092" || config.Tables[0].Name != `"1_shop_events"` ||
		config.Kafka.Properties["client.id"] != awkward || config.Kafka.Properties["sasl.password"] != "KAFKA_SASL_PASSWORD" {
		t.Errorf("%s\nloads as %+v", text, config)
	}
}

func TestNotesTellWhatTheSamplesLeaveOpen(t *testing.T) {
	notes := strings.Join(proposalFor(t, propose.Request{Topic: "t"},
		`{"id":1,"seenAt":1767225600000,"price":10,"note":null}`, `{"id":2}`, `{"id":`).Notes, "\n")
	for _, want := range []string{"1 of the 3 records", "types: {seen_at: epoch_millis}", "text for now: note.", "bigint: price."} {
		if !strings.Contains(notes, want) {
			t.Errorf("no %q in:\n%s", want, notes)
		}
	}
}
