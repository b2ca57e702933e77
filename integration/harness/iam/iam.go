// Package iam stands in for AWS, on loopback. It hands out credentials as a
// container's agent does, and judges the tokens that real Kafka and real
// PostgreSQL are shown.
package iam

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// Region is the only one that an Account knows.
const Region = "eu-central-2"

// Isolated returns variables under which AWS's SDK has no credentials, and asks no one for any.
func Isolated() []string {
	vars := []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull}
	var cleared []string
	for _, inherited := range os.Environ() {
		if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "AWS_") {
			cleared = append(cleared, name+"=")
		}
	}
	return append(cleared, vars...)
}

type credentials struct {
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	Token           string
	Expiration      time.Time
}

// An Account lasts as long as its test.
type Account struct {
	t     testing.TB
	life  time.Duration
	agent *httptest.Server

	mu     sync.Mutex
	down   bool
	issued map[string]credentials
	// secrets are all that has been issued or signed.
	secrets []string
	// accepted has, by service, the keys that have signed a good token.
	accepted map[string]map[string]bool
	refusals []string
}

// New returns an account whose credentials each last for life.
func New(t testing.TB, life time.Duration) *Account {
	a := &Account{t: t, life: life, issued: map[string]credentials{}, accepted: map[string]map[string]bool{kafkaService: {}, rdsService: {}}}
	a.agent = httptest.NewServer(http.HandlerFunc(a.issue))
	t.Cleanup(a.agent.Close)
	return a
}

// Vars returns the variables that make a process use the account, and nothing else of AWS.
func (a *Account) Vars() []string {
	return append(Isolated(), "AWS_REGION="+Region, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+a.agent.URL)
}

func (a *Account) issue(w http.ResponseWriter, _ *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	// A real session's token is as long, and needs as much escaping.
	fresh := credentials{"ASIA" + rand.Text(), rand.Text(), rand.Text() + strings.Repeat("a+/=", 250), time.Now().Add(a.life)}
	a.issued[fresh.AccessKeyID] = fresh
	a.secrets = append(a.secrets, fresh.SecretAccessKey, fresh.Token[:20])
	_ = json.NewEncoder(w).Encode(fresh) // A client that has gone needs no answer.
}

// SetDown stops or resumes the issuing of credentials.
func (a *Account) SetDown(down bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.down = down
}

// Accepted counts the credentials with which someone has signed in to each server.
func (a *Account) Accepted() (kafka, postgres int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.accepted[kafkaService]), len(a.accepted[rdsService])
}

// Refusals returns why each token was refused that has been.
func (a *Account) Refusals() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.refusals
}

// ExpectNoSecret fails the test if text has a secret key, a session's token or a signed one.
func (a *Account) ExpectNoSecret(text string) {
	a.t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, secret := range a.secrets {
		if strings.Contains(text, secret) {
			a.t.Errorf("the secret %s shows", secret)
		}
	}
}
