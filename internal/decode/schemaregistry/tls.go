package schemaregistry

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/transform/format/registry"
)

func readTLS(c registry.Config) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		authorities, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, setting.Errorf("ca_file", "%v", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, setting.Errorf("ca_file", "%s holds no certificate in PEM", c.CAFile)
		}
	}
	if c.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, setting.Errorf("cert_file", "cannot be loaded with key_file: %v", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
