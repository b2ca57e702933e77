package etl

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestClientOptionsReachTheSocketAndTLS(t *testing.T) {
	config, err := pgconn.ParseConfig("host=a,b sslmode=require ssl_min_protocol_version=TLSv1.3 keepalives_idle=30 keepalives_count=2")
	if err != nil {
		t.Fatal(err)
	}
	options := clientOptions{Config: config}
	if got, want := options.dialer().KeepAliveConfig, (net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Count: 2}); got != want {
		t.Errorf("keep-alives are %+v, want %+v", got, want)
	}
	options.limitTLS()
	if config.TLSConfig.MinVersion != tls.VersionTLS13 || config.Fallbacks[0].TLSConfig.MinVersion != tls.VersionTLS13 {
		t.Error("a host may use an older TLS")
	}
}

func TestUnsupportedClientOptionsAreRefusedByName(t *testing.T) {
	for _, option := range []string{
		"gssencmode=require", "sslcrl=secret", "requiressl=1", "oauth_client_secret=secret", "keepalives=secret", "ssl_max_protocol_version=secret",
	} {
		name, _, _ := strings.Cut(option, "=")
		_, err := Postgres{URL: "postgres://localhost/db?" + option}.Connect(1)
		if err == nil || !strings.Contains(err.Error(), "postgres.url: "+name+" ") || strings.Count(err.Error(), "secret") > strings.Count(name, "secret") {
			t.Errorf("%s gives %v", option, err)
		}
	}
}
