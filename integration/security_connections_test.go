package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// An identity is a self-signed certificate for 127.0.0.1, so also its own authority.
type identity struct {
	certificate, key []byte
	// The files hold the certificate, the key, and both.
	certificateFile, keyFile, bundleFile string
}

func newIdentity(t *testing.T) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expectNoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: broker.UniqueName("test")}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	expectNoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	expectNoError(t, err)
	id := identity{
		certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		expectNoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	id.certificateFile, id.keyFile, id.bundleFile = write("cert.pem", id.certificate), write("key.pem", id.key), write("both.pem", slices.Concat(id.key, id.certificate))
	return id
}

func TestKafkaAuthentication(t *testing.T) {
	t.Parallel()
	server, client := newIdentity(t), newIdentity(t)
	const module = "org.apache.kafka.common.security."
	node := broker.Dedicated(t, broker.Options{
		Listeners: map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"},
		Properties: map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found": "true",
			"super.users":       "User:ANONYMOUS",
			"ssl.keystore.type": "PEM", "ssl.keystore.location": server.bundleFile,
			"ssl.truststore.type": "PEM", "ssl.truststore.location": client.certificateFile,
			"listener.name.mutual.ssl.client.auth":              "required",
			"listener.name.sasl.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.sasl.plain.sasl.jaas.config":         module + `plain.PlainLoginModule required user_ann="plain-secret";`,
			"listener.name.sasl.scram-sha-512.sasl.jaas.config": module + `scram.ScramLoginModule required;`,
			"listener.name.sasl.oauthbearer.sasl.jaas.config":   module + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		},
	})
	topic := broker.NewTopic(t, node.Addr, 1)
	topic.Produce(numbered(0, 1, 3)...)
	_, err := topic.Client.Admin.AlterUserScramCredentials(t.Context(), []kafka.UserScramCredentialUpsertion{{
		User: "bob", Password: []byte("scram-secret"), ScramCredentialInfo: kafka.ScramCredentialInfo{Mechanism: kafka.ScramMechanismSHA512, Iterations: 4096},
	}}, nil)
	expectNoError(t, err)
	// The controller answers before the broker has heard.
	harness.Await(t, func() error {
		described, err := topic.Client.Admin.DescribeUserScramCredentials(t.Context(), []string{"bob"})
		if err == nil && len(described.Descriptions["bob"].ScramCredentialInfos) == 0 {
			return errors.New("the broker does not know bob")
		}
		return err
	})

	trusting := "ssl.ca.location: " + server.certificateFile
	sasl := "security.protocol: sasl_ssl, " + trusting + ", sasl.mechanism: "
	for _, c := range []struct{ name, listener, properties, refusal string }{
		{"TLS", "TLS", "security.protocol: ssl, " + trusting, ""},
		{"mutual TLS", "MUTUAL", "security.protocol: ssl, " + trusting + ", ssl.certificate.location: " + client.certificateFile + ", ssl.key.location: " + client.keyFile, ""},
		{"PLAIN", "SASL", sasl + "PLAIN, sasl.username: ann, sasl.password: plain-secret", ""},
		{"OAUTHBEARER", "SASL", sasl + "OAUTHBEARER, enable.sasl.oauthbearer.unsecure.jwt: true, sasl.oauthbearer.config: principal=carol", ""},
		{"a wrong password", "SASL", sasl + "PLAIN, sasl.username: ann, sasl.password: wrong-secret", "Invalid username or password"},
		{"an untrusted broker", "TLS", "security.protocol: ssl, ssl.ca.location: " + client.certificateFile, "certificate verify failed"},
		{"SCRAM", "SASL", sasl + "SCRAM-SHA-512, sasl.username: bob, sasl.password: scram-secret", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			env := withLog(harness.On(t, postgres.New(t), node.Listener(c.listener)))
			env.Topics = []string{topic.Name}
			lockstep := env.Run(intoL+"\nkafka: {properties: {"+c.properties+"}}", "--until", "latest", "--log-level", "debug")
			if c.refusal == "" {
				lockstep.ExpectExit(0)
				awaitOnce(env, 3)
			} else {
				lockstep.ExpectExit(exitSetup).AwaitLog(c.refusal, "kafka.properties")
			}
			if strings.Contains(lockstep.Log(), "-secret") {
				t.Error("the log has the password")
			}
		})
	}

	t.Run("a client that may not describe configs passes gaps, and check warns", func(t *testing.T) {
		env := harness.On(t, postgres.New(t), node.Addr)
		topic := newCompacted(env, time.Millisecond)
		_, err := topic.Client.Admin.CreateACLs(t.Context(), kafka.ACLBindings{{
			Type: kafka.ResourceTopic, Name: topic.Name, ResourcePatternType: kafka.ResourcePatternTypeLiteral,
			Principal: "User:ann", Host: "*", Operation: kafka.ACLOperationRead, PermissionType: kafka.ACLPermissionTypeAllow,
		}})
		expectNoError(t, err)
		env.Brokers = node.Listener("SASL")
		config := upsertT + "\nkafka: {properties: {" + sasl + "PLAIN, sasl.username: ann, sasl.password: plain-secret}}"
		env.Drain(config)
		deleteUnseen(t, topic)
		expectWords(t, printedBy(env, 0, config, "check"), "grant the client DescribeConfigs")
		env.Drain(config)
		env.DB.Expect(idsOfSQL, "1 2 3 9")
	})

	t.Run("the right to read is taken away", func(t *testing.T) {
		env := withLog(harness.On(t, postgres.New(t), node.Listener("SASL")))
		env.Topics = []string{topic.Name}
		config := intoL + "\nkafka: {properties: {" + sasl + "PLAIN, sasl.username: ann, sasl.password: plain-secret}}"
		grant := func(operation kafka.ACLOperation) {
			_, err := topic.Client.Admin.CreateACLs(t.Context(), kafka.ACLBindings{{
				Type: kafka.ResourceTopic, Name: topic.Name, ResourcePatternType: kafka.ResourcePatternTypeLiteral,
				Principal: "User:ann", Host: "*", Operation: operation, PermissionType: kafka.ACLPermissionTypeAllow,
			}})
			expectNoError(t, err)
		}
		env.Run(config)
		awaitOnce(env, 3)
		grant(kafka.ACLOperationDescribe) // With one rule on it, the topic is no longer everyone's.
		expectWords(t, awaitHold(env, "setup"), "grant the client Read")
		env.Run(config).ExpectExit(exitSetup).AwaitLog("may not read")
		topic.Produce(numbered(0, 4, 5)...)
		grant(kafka.ACLOperationRead)
		awaitOnce(env, 5)
	})
}

func TestPostgresAuthentication(t *testing.T) {
	t.Parallel()
	id := newIdentity(t)
	secure := postgres.Options{
		Settings: map[string]string{"ssl": "on", "password_encryption": "scram-sha-256"},
		HBA:      []string{"hostssl all mover 127.0.0.1/32 scram-sha-256", "host all mover 127.0.0.1/32 reject"},
		Files:    map[string][]byte{"server.crt": id.certificate, "server.key": id.key},
	}
	const role = `CREATE ROLE mover LOGIN PASSWORD 'first'; GRANT ALL ON SCHEMA public TO mover;`
	primary, db := postgres.Dedicated(t, secure)
	db.Exec(role + `CREATE TABLE l (n bigint); GRANT INSERT ON l TO mover`)
	readOnly, other := postgres.Dedicated(t, secure)
	other.Exec(role + `ALTER ROLE mover SET default_transaction_read_only = on`)

	env := harness.On(t, db, broker.Shared(t))
	topic := env.Topic(1)
	address := func(authority identity) string {
		return fmt.Sprintf("postgres://mover@127.0.0.1:%d,127.0.0.1:%d/postgres?target_session_attrs=read-write&sslmode=verify-full&sslrootcert=%s",
			readOnly.Port, primary.Port, authority.certificateFile)
	}
	const config = intoL + "\npostgres: {password_file: password}"
	env.WriteFile("password", "first\n")

	env.DatabaseURL = address(newIdentity(t))
	env.Run(config).ExpectExit(exitSetup).AwaitLog("certificate")

	env.DatabaseURL = address(id)
	lockstep := startIdle(env, topic, config)
	db.Exec(`ALTER ROLE mover PASSWORD 'second'`)
	other.Exec(`ALTER ROLE mover PASSWORD 'second'`)
	// A session that is logging in with the first password does not show yet.
	harness.Await(t, func() error {
		db.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'mover'`)
		return mentionsEach(lockstep.Log(), "password authentication failed")
	})
	topic.Produce(numbered(0, 2, 3)...)
	env.WriteFile("password", "second\n")
	awaitOnce(env, 3)
	db.Expect(`SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'mover'`, "t")
}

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
