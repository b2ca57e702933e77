package schemaregistry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/registry"
)

// A signIn adds the user's headers and OAuth's token to the requests for the
// registry, but not to those that a redirect sends elsewhere.
type signIn struct {
	next    http.RoundTripper
	origins []string
	headers map[string]string
	// tokens is nil without OAuth.
	tokens *tokens
}

func newSignIn(c registry.Config, toRegistry, toIssuer http.RoundTripper) *signIn {
	s := &signIn{next: toRegistry, headers: c.Headers}
	for _, address := range c.URLs() {
		parsed, _ := url.Parse(address) // The configuration is resolved.
		s.origins = append(s.origins, originOf(parsed))
	}
	if o := c.OAuth; o.TokenURL != "" {
		s.tokens = &tokens{
			grant: clientcredentials.Config{
				TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: strings.Fields(o.Scope),
			},
			// A redirect would take the secret with it.
			client: &http.Client{Transport: toIssuer, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
			turn:   semaphore.NewWeighted(1),
		}
	}
	return s
}

func originOf(address *url.URL) string { return address.Scheme + "://" + address.Host }

// RoundTrip may send a request twice, which suits look-ups: they have no body.
func (s *signIn) RoundTrip(request *http.Request) (*http.Response, error) {
	if !slices.Contains(s.origins, originOf(request.URL)) {
		return s.next.RoundTrip(request)
	}
	// A token can end before its time, or name none. So one that is refused is replaced, once.
	for refused := (*oauth2.Token)(nil); ; {
		signed := request.Clone(request.Context())
		for name, value := range s.headers {
			signed.Header.Set(name, value)
		}
		if s.tokens == nil {
			return s.next.RoundTrip(signed)
		}
		token, err := s.tokens.get(request.Context(), refused)
		if err != nil {
			return nil, signInError{err}
		}
		token.SetAuthHeader(signed)
		response, err := s.next.RoundTrip(signed)
		if err != nil || response.StatusCode != http.StatusUnauthorized || refused != nil {
			return response, err
		}
		_ = response.Body.Close() // Nothing is read from it.
		refused = token
	}
}

// A signInError is a failure to get a token, which is already worded and blamed.
type signInError struct{ error }

// tokens keeps the token of a client's credentials until shortly before its end.
type tokens struct {
	grant  clientcredentials.Config
	client *http.Client
	// turn guards held.
	turn *semaphore.Weighted
	held *oauth2.Token
}

func (t *tokens) get(ctx context.Context, refused *oauth2.Token) (*oauth2.Token, error) {
	err := t.turn.Acquire(ctx, 1)
	if err != nil {
		return nil, blameIssuer(err)
	}
	defer t.turn.Release(1)
	if !t.held.Valid() || t.held == refused {
		if t.held, err = t.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client)); err != nil {
			return nil, blameIssuer(err)
		}
	}
	return t.held, nil
}

// oauthRemedies are by the codes of RFC 6749, which are all that is quoted of an answer.
var oauthRemedies = map[string]string{
	"invalid_client":         "check client_id and client_secret",
	"invalid_scope":          "check scope",
	"unauthorized_client":    "allow the client the grant client_credentials",
	"unsupported_grant_type": "allow the client the grant client_credentials",
}

func blameIssuer(err error) error {
	const place = "getting a token for format.registry.oauth"
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case isUntrusted(err):
		return fmt.Errorf("%s: %w: check token_url, and format.registry.ca_file", place, err)
	case !answered:
		return record.Retry(fmt.Errorf("%s: %w", place, err))
	}
	code := answer.Response.StatusCode
	status := fmt.Errorf("%s: token_url answered %d %s", place, code, http.StatusText(code))
	if isPassing(code) {
		return record.Retry(status)
	}
	if remedy, known := oauthRemedies[answer.ErrorCode]; known {
		return fmt.Errorf("%w, %s: %s", status, answer.ErrorCode, remedy)
	}
	return fmt.Errorf("%w: check token_url, client_id, client_secret and scope", status)
}
