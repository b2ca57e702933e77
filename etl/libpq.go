package etl

import (
	"cmp"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/setting"
)

// unsupportedOptions are libpq's options for what pgx lacks, each with the values that ask for none of it.
var unsupportedOptions = map[string]struct {
	harmless []string
	remedy   string
}{
	"gssencmode":          {[]string{"disable", "prefer"}, "encrypt with sslmode=verify-full"},
	"hostaddr":            {nil, "give the address as the host"},
	"load_balance_hosts":  {[]string{"disable"}, "hosts are tried in their order"},
	"replication":         {[]string{"0", "false", "off", "no"}, "Lockstep needs an ordinary connection"},
	"requiressl":          {[]string{"0"}, "write sslmode=require"},
	"requirepeer":         {nil, "protect the socket's folder instead"},
	"sslcrl":              {nil, "name only authorities that you trust in sslrootcert"},
	"sslcrldir":           {nil, "name only authorities that you trust in sslrootcert"},
	"sslkeylogfile":       {nil, "no keys are logged"},
	"scram_client_key":    {nil, "give the password"},
	"scram_server_key":    {nil, "give the password"},
	"oauth_issuer":        {nil, "use a password or a certificate"},
	"oauth_client_id":     {nil, "use a password or a certificate"},
	"oauth_client_secret": {nil, "use a password or a certificate"},
	"oauth_scope":         {nil, "use a password or a certificate"},
}

// ignoredOptions only tune what pgx lacks, or what Lockstep's own time-outs see to.
var ignoredOptions = []string{"gsslib", "gssdelegation", "sslcompression", "tcp_user_timeout"}

var tlsVersions = map[string]uint16{
	"": 0, "TLSv1": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13,
}

// clientOptions takes libpq's options out of a connection's run-time parameters,
// where pgx leaves those that it does not know, for the server to refuse.
type clientOptions struct {
	*pgconn.Config
	faults []error
}

// applyClientOptions acts on those options, or refuses them by name. It quotes no value, which may be a secret.
func applyClientOptions(config *pgconn.Config) error {
	o := clientOptions{Config: config}
	for _, name := range ignoredOptions {
		o.take(name)
	}
	for _, name := range slices.Sorted(maps.Keys(unsupportedOptions)) {
		option := unsupportedOptions[name]
		if value := o.take(name); value != "" && !slices.Contains(option.harmless, value) {
			o.refuse(name, "asks for what is not supported; take it out: "+option.remedy)
		}
	}
	o.RuntimeParams["application_name"] = cmp.Or(o.RuntimeParams["application_name"], o.take("fallback_application_name"), "lockstep")
	o.DialFunc = o.dialer().DialContext
	o.limitTLS()
	return errors.Join(o.faults...)
}

func (o *clientOptions) take(name string) string {
	value := o.RuntimeParams[name]
	delete(o.RuntimeParams, name)
	return value
}

func (o *clientOptions) refuse(name, problem string) {
	o.faults = append(o.faults, setting.Errorf("postgres.url", "%s %s", name, problem))
}

func (o *clientOptions) number(name, fallback string) int {
	number, err := strconv.ParseUint(cmp.Or(o.take(name), fallback), 10, 15)
	if err != nil {
		o.refuse(name, "must be a whole number from 0 to 32767")
	}
	return int(number)
}

// dialer sends keep-alives. As in libpq, a time or a count of 0 is the default.
func (o *clientOptions) dialer() *net.Dialer {
	return &net.Dialer{Timeout: o.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   o.number("keepalives", "1") != 0,
		Idle:     time.Duration(o.number("keepalives_idle", "0")) * time.Second,
		Interval: time.Duration(o.number("keepalives_interval", "0")) * time.Second,
		Count:    o.number("keepalives_count", "0"),
	}}
}

func (o *clientOptions) limitTLS() {
	version := func(name string) uint16 {
		version, known := tlsVersions[o.take(name)]
		if !known {
			o.refuse(name, "must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
		}
		return version
	}
	oldest, newest := version("ssl_min_protocol_version"), version("ssl_max_protocol_version")
	configs := []*tls.Config{o.TLSConfig}
	for _, fallback := range o.Fallbacks {
		configs = append(configs, fallback.TLSConfig)
	}
	for _, config := range configs {
		if config != nil {
			config.MinVersion, config.MaxVersion = oldest, newest
		}
	}
}
