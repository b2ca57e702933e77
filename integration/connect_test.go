package integration

import (
	"net/url"
	"testing"
)

// withOptions returns a database's URL with more options, given as a query.
func withOptions(t *testing.T, databaseURL, options string) string {
	t.Helper()
	address, err := url.Parse(databaseURL)
	expectNoError(t, err)
	if address.RawQuery != "" {
		options = address.RawQuery + "&" + options
	}
	address.RawQuery = options
	return address.String()
}

func TestLibpqsOwnOptionsNeverReachTheServer(t *testing.T) {
	t.Parallel()
	env, topic := newLog(t, 1)
	env.DatabaseURL = withOptions(t, env.DB.URL, "keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3&tcp_user_timeout=9000"+
		"&gssencmode=disable&sslcompression=0&ssl_min_protocol_version=TLSv1.2&load_balance_hosts=disable&fallback_application_name=mover")
	topic.Produce(numbered(0, 1, 2)...)
	env.Drain(intoL)
	awaitOnce(env, 2)
}

func TestAMissingFileIsRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	env, _ := newLog(t, 1)
	const registry = "format: {value: registry, registry: {url: 'https://"
	for setting, config := range map[string]string{
		"postgres.password_file":  "postgres: {password_file: absent.file}",
		"postgres.url":            "postgres: {url: '" + withOptions(t, env.DB.URL, "sslmode=verify-full&sslrootcert=absent.file") + "'}",
		"format.schema_file":      "format: {value: avro, schema_file: absent.file}",
		"format.registry.ca_file": registry + closedAddress(t) + "', ca_file: absent.file}}",
		"kafka.properties":        "kafka: {properties: {security.protocol: ssl, ssl.ca.location: absent.file}}",
	} {
		t.Run(setting, func(t *testing.T) {
			for _, command := range []string{"check", "run"} {
				printed := printedBy(env, exitSetup, intoL+"\n"+config, command)
				if expectWords(t, printed, setting); setting != "kafka.properties" {
					expectWords(t, printed, "absent.file")
				}
			}
		})
	}
}
