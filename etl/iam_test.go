package etl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/etl/source"
)

func TestATokenNeverTravelsWithoutTLS(t *testing.T) {
	for _, mode := range []string{"allow", "prefer", "require"} {
		pool, err := Postgres{URL: "postgres://mover@localhost/shop?sslmode=" + mode, Auth: source.AWSIAM}.Connect(1)
		if err != nil {
			t.Fatal(err)
		}
		if conn := pool.Config().ConnConfig; conn.TLSConfig == nil || len(conn.Fallbacks) > 0 {
			t.Errorf("sslmode=%s may connect without TLS", mode)
		}
		pool.Close()
	}
}

func TestWhatContradictsIAMIsRefused(t *testing.T) {
	const url = "postgres://mover@localhost/shop"
	for want, p := range map[string]Postgres{
		"postgres.url: allows no TLS":         {URL: url + "?sslmode=disable", Auth: source.AWSIAM},
		"postgres.url: names several servers": {URL: "host=localhost,localhost port=1,2", Auth: source.AWSIAM},
		"postgres.password_file: cannot":      {URL: url, Auth: source.AWSIAM, PasswordFile: "password"},
		`did you mean "aws_iam"?`:             {URL: url, Auth: "aws-iam"},
	} {
		if _, err := p.Connect(1); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for property, refused := range map[string]bool{
		"security.protocol=SASL_SSL": false, "sasl.mechanism=OAUTHBEARER": false, "ssl.ca.location=ca.pem": false,
		"security.protocol=sasl_plaintext": true, "sasl.mechanisms=PLAIN": true, "sasl.oauthbearer.method=oidc": true,
	} {
		name, value, _ := strings.Cut(property, "=")
		kafka := Kafka{Brokers: []string{"localhost:9098"}, Topics: []string{"t"}, Auth: source.AWSIAM, Properties: map[string]string{name: value}}
		if _, err := New(nil, Config{Group: "g", Kafka: kafka, Tables: []Table{{Name: "t"}}}); (err != nil) != refused {
			t.Errorf("%s: got %v", property, err)
		}
	}
}
