package iam

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

// Listener is the one of [Account.Kafka] that asks for a token.
const Listener = "IAM"

//go:embed Validator.java
var validator string

// Kafka returns a broker that, like MSK, lets a client in with a token, and ends
// a connection that has shown no newer one when the token's credentials end.
// keystore is a file that has its key and its certificate, in PEM.
func (a *Account) Kafka(keystore string) *broker.Server {
	judge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := r.URL.RawQuery
		signed, _ := base64.RawURLEncoding.DecodeString(token) // What is left of a wrong one is refused.
		end, err := a.judge(kafkaService, "kafka."+Region+".amazonaws.com", url.Values{"Action": {"kafka-cluster:Connect"}}, string(signed))
		if err != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.secrets = append(a.secrets, token[:len(token)/4])
		fmt.Fprint(w, end.UnixMilli())
	}))
	a.t.Cleanup(judge.Close)
	const prefix = "listener.name.iam.oauthbearer."
	return broker.Dedicated(a.t, broker.Options{
		Listeners: map[string]string{Listener: "SASL_SSL"},
		Classes:   map[string]string{"Validator": validator},
		Properties: map[string]string{
			"ssl.keystore.type": "PEM", "ssl.keystore.location": keystore,
			"listener.name.iam.sasl.enabled.mechanisms":   "OAUTHBEARER",
			prefix + "connections.max.reauth.ms":          "3600000",
			prefix + "sasl.server.callback.handler.class": "Validator",
			prefix + "sasl.jaas.config": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required " +
				fmt.Sprintf(`unsecuredLoginStringClaim_sub="broker" judge="%s";`, judge.URL),
		},
	})
}
