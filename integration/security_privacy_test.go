package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
)

func TestRecordsAndPasswordsAreShownNowhere(t *testing.T) {
	t.Parallel()
	const marker, password = "c0nfidential", "pa55phrase"
	env := harness.New(t)
	address, err := url.Parse(env.DB.URL)
	if err != nil {
		t.Fatal(err)
	}
	secret, needed := address.User.Password()
	if !needed {
		secret = password
	}
	address.User = url.UserPassword(address.User.Username(), secret)
	env.DatabaseURL = address.String()
	env.DB.Exec(`
		CREATE TABLE t (v text UNIQUE CHECK (v NOT LIKE 'check%'), n int, computed int, code text);
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN
			RAISE 'refusing %', NEW.v USING ERRCODE = NEW.code, DETAIL = NEW.v, HINT = NEW.v;
		END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.code IS NOT NULL) EXECUTE FUNCTION refuse()`)
	topic := env.Topic(4)
	for partition, values := range [][]string{
		{
			`{"v":"check @"}`, `{"v":"@"}`, `{"v":"@"}`, // constraints
			`{"v":@}`, `{"n":"@"}`, `{"@":1}`, // parsing, a type, an unknown field
			`{"digits":"@"}`,             // an expression
			`{"v":"a @","code":"P0001"}`, // a trigger blames the record
		},
		{`{"v":"b @","code":"53100"}`}, // the operator
		{`{"v":"c @","code":"40001"}`}, // no one
		{`{"@":1}`, `{"@":1}`, `{"@":1}`, `{"@":1}`, `{"@":1}`, `{"@":1}`, `{"@":1}`, `{"@":1}`, `{"@":1}`}, // a flood
	} {
		for _, value := range values {
			topic.Produce(broker.Record{
				Partition: int32(partition), Key: []byte(marker), Value: []byte(strings.ReplaceAll(value, "@", marker)),
				Headers: []kafka.Header{{Key: marker, Value: []byte(marker)}},
			})
		}
	}
	lockstep := awaitServed(t, env.Run(withHTTP+fmt.Sprintf(`
workers: 4
kafka: {properties: {sasl.password: %s}}
errors: {max_bad: {records: 8}}
tables: [{name: t, columns: {computed: 'has(value.digits) ? int(value.digits) : size(key) + size(headers)'}}]`, password), "--log-level", "debug"))
	env.DB.Await(`SELECT partition, rejected, hold_reason FROM kafka_offsets ORDER BY 1`, "0|7|NULL", "1|0|database", "2|0|NULL", "3|8|max_bad")
	// The dead letters may quote the records, and show that there was something to leak.
	env.DB.Expect(`SELECT count(DISTINCT code), bool_or(reason LIKE '%`+marker+`%') FROM kafka_dead_letters`, "7|t")

	page := lockstep.browse("/")
	page.await("body", "53100", "raised")
	shown := map[string]string{
		"/readyz":       lockstep.await("/readyz", http.StatusServiceUnavailable, "53100", "40001", "max_bad"),
		"/status":       lockstep.await("/status", http.StatusOK, "53100", "40001", `"raised":1`),
		"/metrics":      lockstep.await("/metrics", http.StatusOK, `code="raised"`),
		"the page":      page.Eval(`document.documentElement.outerHTML`),
		"kafka_offsets": strings.Join(env.DB.Rows(`TABLE kafka_offsets`), "\n"),
	}
	lockstep.Term()
	shown["the log"] = lockstep.Log() + lockstep.Stdout()
	for place, text := range shown {
		for line := range strings.Lines(text) {
			if strings.Contains(line, marker) || strings.Contains(line, password) || strings.Contains(line, ":"+secret+"@") {
				t.Errorf("%s shows too much: %s", place, line)
			}
		}
	}
}
