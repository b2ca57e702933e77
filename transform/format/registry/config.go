// Package registry has the settings of a schema registry.
package registry

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/lockstep/lockstep/internal/setting"
)

const defaultTimeout = 10 * time.Second

// Config says how to reach a schema registry that has Confluent's API.
type Config struct {
	// URL is the registry's address, such as http://localhost:8081. Several,
	// separated by commas, are tried in order until one can be reached.
	URL string `yaml:"url"`
	// Username is the user, or the API key, for basic authentication.
	Username string `yaml:"username"`
	// Password goes with Username.
	Password string `yaml:"password"`
	// Token is a bearer token, instead of Username and Password.
	Token string `yaml:"token"`
	// OAuth gets bearer tokens with a client's credentials, and renews them.
	OAuth OAuth `yaml:"oauth"`
	// Headers go with each request, such as Confluent Cloud's target-sr-cluster.
	Headers map[string]string `yaml:"headers"`
	// CAFile holds, in PEM, the authorities to trust instead of the system's.
	CAFile string `yaml:"ca_file" path:"true"`
	// CertFile holds a client certificate in PEM.
	CertFile string `yaml:"cert_file" path:"true"`
	// KeyFile holds the private key of CertFile in PEM.
	KeyFile string `yaml:"key_file" path:"true"`
	// Timeout bounds each request. The default is 10s.
	Timeout time.Duration `yaml:"timeout"`
	// IgnoreRules stores values as they are in Kafka, though their schema has a
	// rule, such as encryption, that a reader is meant to apply.
	IgnoreRules bool `yaml:"ignore_rules"`
}

// OAuth has the settings of OAuth 2.0's grant for client credentials.
type OAuth struct {
	// TokenURL is the identity provider's token endpoint.
	TokenURL string `yaml:"token_url"`
	// ClientID names the client there.
	ClientID string `yaml:"client_id"`
	// ClientSecret goes with ClientID.
	ClientSecret string `yaml:"client_secret"`
	// Scope lists what to ask for, if anything, with spaces between.
	Scope string `yaml:"scope"`
}

// Resolve fills in the defaults, and reports every fault that shows without
// reading a file.
func (c *Config) Resolve() error {
	if c.Timeout == 0 {
		c.Timeout = defaultTimeout
	}
	faults := []error{c.checkURLs(), c.checkHeaders()}
	check := func(isWrong bool, path, problem string) {
		if isWrong {
			faults = append(faults, setting.Errorf(path, "%s", problem))
		}
	}
	check(c.Timeout < 0, "timeout", "must be positive, such as 10s")
	check(c.Password != "" && c.Username == "", "password", "needs username")
	check(c.Token != "" && c.Username != "", "token", "cannot stand beside username: keep one")
	check(c.CertFile != "" && c.KeyFile == "", "cert_file", "needs key_file")
	check(c.KeyFile != "" && c.CertFile == "", "key_file", "needs cert_file")
	if o := c.OAuth; o != (OAuth{}) {
		check(c.Token != "" || c.Username != "", "oauth", "cannot stand beside username or token: keep one")
		check(!isWebAddress(o.TokenURL), "oauth.token_url", "must be a URL that starts with https:// or http://")
		check(o.ClientID == "", "oauth.client_id", "is required")
		check(o.ClientSecret == "", "oauth.client_secret", "is required")
	}
	return errors.Join(faults...)
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// checkHeaders quotes no value, which may be a secret.
func (c *Config) checkHeaders() error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		var problem string
		switch {
		case !headerName.MatchString(name):
			problem = "is not a header's name, such as target-sr-cluster"
		case strings.ContainsFunc(c.Headers[name], unicode.IsControl):
			problem = "has a line break, or another control character: take it out"
		case strings.EqualFold(name, "Authorization") && (c.Username != "" || c.Token != "" || c.OAuth != OAuth{}):
			problem = "cannot stand beside username, token or oauth: keep one"
		default:
			continue
		}
		faults = append(faults, setting.Under(errors.New(problem), "headers", name))
	}
	return errors.Join(faults...)
}

func isWebAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://"))
}

// checkURLs quotes none, as a URL may hold a password.
func (c *Config) checkURLs() error {
	if c.URL == "" {
		return setting.Errorf("url", "is required by the format registry, such as http://localhost:8081")
	}
	for _, address := range c.URLs() {
		if !isWebAddress(address) {
			return setting.Errorf("url", "must be a URL that starts with http:// or https://, such as http://localhost:8081")
		}
		if strings.HasPrefix(address, "http://") && (c.CAFile != "" || c.CertFile != "") {
			return setting.Errorf("url", "starts with http://, so the certificates would go unused: write https://")
		}
	}
	return nil
}

// URLs returns the addresses that URL lists.
func (c *Config) URLs() []string {
	urls := strings.Split(c.URL, ",")
	for i := range urls {
		urls[i] = strings.TrimSpace(urls[i])
	}
	return urls
}
