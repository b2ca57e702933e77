package format_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/transform/format"
	settings "github.com/lockstep/lockstep/transform/format/registry"
)

// A gateway issues tokens at /token, and is a registry for those who have the newest and name its cluster.
type gateway struct {
	sync.Mutex
	issued, refused int
	// life is in seconds, or 0 if the answer names none.
	life    int
	revoked bool
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.Lock()
	defer g.Unlock()
	w.Header().Set("Content-Type", "application/json")
	id, secret, _ := r.BasicAuth()
	switch cluster := r.Header.Get("Target-Sr-Cluster"); {
	case r.URL.Path != "/token" && (g.revoked || cluster != "lsrc-1" || r.Header.Get("Authorization") != fmt.Sprint("Bearer secret-", g.issued)):
		g.refused++
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path != "/token":
		fmt.Fprint(w, `{"schema":"\"int\""}`)
	case id != "me" || secret != "secret" || cluster != "" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "a b":
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error":"invalid_client","error_description":"secret"}`)
	default:
		g.issued, g.revoked = g.issued+1, false
		fmt.Fprintf(w, `{"access_token":"secret-%d","token_type":"bearer","expires_in":%d}`, g.issued, g.life)
	}
}

func signingIn(t *testing.T, g *gateway) format.Config {
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	c := registryConfig(server.URL)
	c.Registry.OAuth = settings.OAuth{TokenURL: server.URL + "/token", ClientID: "me", ClientSecret: "secret", Scope: "a b"}
	c.Registry.Headers = map[string]string{"target-sr-cluster": "lsrc-1"}
	return c
}

// ofSchema returns the number 1 under a schema's id.
func ofSchema(id byte) string { return string([]byte{0, 0, 0, 0, id, 2}) }

func TestRegistryTokensAreKeptAndRenewed(t *testing.T) {
	for name, c := range map[string]struct {
		life, issued, refused int
		revokes               bool
	}{
		"a token is kept":            {life: 3600, issued: 1},
		"one near its end is not":    {life: 5, issued: 3},
		"one that is refused is not": {revokes: true, issued: 3, refused: 2},
	} {
		g := &gateway{life: c.life}
		d := valueDecoder(t, signingIn(t, g))
		for id := range byte(3) {
			expect(t, d, ofSchema(id+1), "1")
			g.Lock()
			g.revoked = c.revokes
			g.Unlock()
		}
		if g.issued != c.issued || g.refused != c.refused {
			t.Errorf("%s: %d were issued and %d refused", name, g.issued, g.refused)
		}
	}
}

func TestFailuresToSignInToTheRegistry(t *testing.T) {
	c := signingIn(t, new(gateway))
	c.Registry.Headers = nil
	expectFailure(t, valueDecoder(t, c), ofSchema(1), false, "check the credentials")
	c.Registry.OAuth.ClientSecret = "wrong-secret"
	expectFailure(t, valueDecoder(t, c), ofSchema(1), false, "invalid_client: check client_id and client_secret")

	issuer := registry.New(t, registry.Options{})
	c.Registry.OAuth.TokenURL = issuer.URL
	for _, failure := range []struct {
		fault   registry.Fault
		passing bool
		want    string
	}{
		{registry.Drop, true, "getting a token for format.registry.oauth"},
		{registry.Answer(http.StatusBadGateway, "secret"), true, "502"},
		{registry.Answer(http.StatusBadRequest, "error=secret"), false, "check token_url"},
		{http.RedirectHandler(c.Registry.URL+"/token", http.StatusTemporaryRedirect).ServeHTTP, false, "307"},
	} {
		issuer.Fail(failure.fault)
		expectFailure(t, valueDecoder(t, c), ofSchema(1), failure.passing, failure.want)
	}
}

func TestARedirectTakesNoCredentialsElsewhere(t *testing.T) {
	own, other := registry.New(t, registry.Options{}), registry.New(t, registry.Options{})
	own.Fail(http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP)
	other.Fail(func(w http.ResponseWriter, r *http.Request) {
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, "secret") || strings.Contains(headers, "lsrc") {
			t.Errorf("another server got %s", headers)
		}
		fmt.Fprint(w, `{"schema":"\"int\""}`)
	})
	c := signingIn(t, new(gateway))
	c.Registry.URL = own.URL
	expect(t, valueDecoder(t, c), ofSchema(1), "1")
}
