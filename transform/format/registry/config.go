// Package registry has the settings of a schema registry.
package registry

import (
	"errors"
	"net/url"
	"strings"
	"time"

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

// Resolve fills in the defaults, and reports every fault that shows without
// reading a file.
func (c *Config) Resolve() error {
	if c.Timeout == 0 {
		c.Timeout = defaultTimeout
	}
	faults := []error{c.checkURLs()}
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
	return errors.Join(faults...)
}

// checkURLs quotes none, as a URL may hold a password.
func (c *Config) checkURLs() error {
	if c.URL == "" {
		return setting.Errorf("url", "is required by the format registry, such as http://localhost:8081")
	}
	for _, address := range c.URLs() {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" || !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
			return setting.Errorf("url", "must be a URL that starts with http:// or https://, such as http://localhost:8081")
		}
		if parsed.Scheme == "http" && (c.CAFile != "" || c.CertFile != "") {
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
