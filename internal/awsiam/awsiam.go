// Package awsiam signs the tokens by which MSK and RDS let an identity of AWS in.
// Signing uses no network; fetching the credentials may.
package awsiam

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// TokenLife is how long a token lasts, unless its credentials end first.
const TokenLife = 15 * time.Minute

// A Signer signs for the servers of one region. Goroutines may share it.
//
// Its failures are passing, in the sense of [record.Retry], or else faults of a setting.
type Signer struct {
	keys    *keyring
	setting string
}

// keyrings has a *keyring for each region, since all of a process's connections have the same credentials.
var keyrings sync.Map

// NewSigner returns a signer for the server at a host, with or without its port.
// key is the setting that asks for it.
func NewSigner(key, host string) Signer {
	region := regionOf(host)
	keys, _ := keyrings.LoadOrStore(region, &keyring{fetch: func(ctx context.Context) (identity, error) { return fetchIdentity(ctx, region) }})
	return Signer{keys.(*keyring), key}
}

// regionInHost has the last label that looks like a region: a cluster's own name may, too.
var regionInHost = regexp.MustCompile(`^.*\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(?:[a-z]+\.)?(?:amazonaws\.com(?:\.cn)?|aws)\.?(?::\d+)?$`)

func regionOf(host string) string {
	if found := regionInHost.FindStringSubmatch(strings.ToLower(host)); found != nil {
		return found[1]
	}
	return ""
}

func (s Signer) current(ctx context.Context) (*outcome, error) {
	current, err := s.keys.current(ctx)
	switch {
	case err == nil:
		return current, nil
	case errors.Is(err, record.ErrPassing):
		return nil, fmt.Errorf("%s: %w", s.setting, err)
	}
	return nil, setting.Errorf(s.setting, "%v", err)
}

// KafkaToken returns a token for MSK's OAUTHBEARER, and the time to ask for the next.
func (s Signer) KafkaToken(ctx context.Context) (token string, renewAt time.Time, err error) {
	now := time.Now()
	current, err := s.current(ctx)
	if err != nil {
		return "", time.Now().Add(leastPause), err
	}
	if renewAt = now.Add(TokenLife / 3); current.renewAt.Before(renewAt) {
		renewAt = current.renewAt
	}
	query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {strconv.Itoa(int(TokenLife.Seconds()))}}
	request := &http.Request{Method: http.MethodGet, Header: http.Header{},
		URL: &url.URL{Scheme: "https", Host: "kafka." + current.region + ".amazonaws.com", Path: "/", RawQuery: query.Encode()}}
	noBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, current.Credentials, request, noBody, "kafka-cluster", current.region, time.Now())
	// As AWS's own signers do, it names the client outside the signature.
	return base64.RawURLEncoding.EncodeToString([]byte(signed + "&User-Agent=lockstep")), renewAt, err
}

// PostgresToken returns the password for a user's next connection to RDS.
func (s Signer) PostgresToken(ctx context.Context, host string, port uint16, user string) (string, error) {
	current, err := s.current(ctx)
	if err != nil {
		return "", err
	}
	return auth.BuildAuthToken(ctx, net.JoinHostPort(host, strconv.Itoa(int(port))), current.region, user,
		credentials.StaticCredentialsProvider{Value: current.Credentials})
}
