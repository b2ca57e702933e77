package awsiam

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/lockstep/lockstep/integration/harness/iam"
	"github.com/lockstep/lockstep/record"
)

// isolate leaves the SDK only these variables, and this profile.
func isolate(t *testing.T, profile string, vars ...string) {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte("[default]\n"+profile), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, variable := range append(append(iam.Isolated(), "AWS_CONFIG_FILE="+path), vars...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	keyrings.Clear()
}

func TestTheServersNameGivesTheRegionBeforeTheProfile(t *testing.T) {
	isolate(t, "region = sa-east-1", "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret")
	for host, region := range map[string]string{
		"b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098":       "eu-west-1",
		"boot-abc.c1.kafka-serverless.us-gov-east-1.amazonaws.com":    "us-gov-east-1",
		"b-2.my-shop-1.abc.c3.kafka.cn-north-1.amazonaws.com.cn:9098": "cn-north-1",
		"Shop.cluster-abc.AP-Southeast-2.rds.amazonaws.com.":          "ap-southeast-2",
		"shop.abc.rds.cn-northwest-1.amazonaws.com.cn":                "cn-northwest-1",
		"db.my-shop-1.example.com":                                    "sa-east-1",
	} {
		token, _, err := NewSigner("kafka.auth", host).KafkaToken(t.Context())
		signed, _ := base64.RawURLEncoding.DecodeString(token)
		if !strings.Contains(string(signed), "%2F"+region+"%2Fkafka-cluster") {
			t.Errorf("%s: got %s, %v; want it signed for %s", host, signed, err, region)
		}
	}
}

func TestFailuresAreBlamedAndQuoteNoSecret(t *testing.T) {
	down := iam.New(t, time.Hour)
	down.SetDown(true)
	const region = "region = eu-west-1\n"
	for want, c := range map[string]struct {
		profile string
		vars    []string
		passing bool
	}{
		"set AWS_REGION":     {},
		"no AWS credentials": {profile: region},
		"cannot be read":     {vars: []string{"AWS_PROFILE=absent"}},
		"prints no JSON":     {profile: region + "credential_process = echo hunter2"},
		"failed to load":     {vars: down.Vars(), passing: true},
	} {
		t.Run(want, func(t *testing.T) {
			isolate(t, c.profile, c.vars...)
			_, err := NewSigner("postgres.auth", "localhost").PostgresToken(t.Context(), "localhost", 5432, "mover")
			if text := fmt.Sprint(err); !strings.HasPrefix(text, "postgres.auth: ") || !strings.Contains(text, want) ||
				strings.Contains(text, "hunter2") || errors.Is(err, record.ErrPassing) != c.passing {
				t.Errorf("got %v, passing: %t", err, errors.Is(err, record.ErrPassing))
			}
		})
	}
}

// A localSTS answers in the process, since the SDK's sources heed no other address for STS. Its keys are the sessions' names.
type localSTS struct{}

func (localSTS) Do(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>`+
		`<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), r.FormValue("RoleSessionName"))
	return w.Result(), nil
}

func TestARolesSessionKeepsItsName(t *testing.T) {
	const role, keys = "role_arn = arn:aws:iam::1:role/r\n", "source_profile = default\naws_access_key_id = k\naws_secret_access_key = s\n"
	for profile, want := range map[string]string{
		role + "web_identity_token_file = " + os.DevNull: sessionName,
		role + keys:                              sessionName,
		role + keys + "role_session_name = mine": "mine",
	} {
		isolate(t, profile)
		if got, err := fetchIdentity(t.Context(), "eu-west-1", config.WithHTTPClient(localSTS{})); got.AccessKeyID != want {
			t.Errorf("%s\ngot the session %q, %v", profile, got.AccessKeyID, err)
		}
	}
}

func TestTokensAreRenewedBeforeTheyOrTheirCredentialsEnd(t *testing.T) {
	for _, life := range []time.Duration{time.Minute, 10 * time.Minute, 12 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var failure error
			var end time.Time
			signer := Signer{setting: "kafka.auth", keys: &keyring{fetch: func(context.Context) (identity, error) {
				if failure != nil {
					return identity{}, failure
				}
				end = time.Now().Add(life)
				return identity{aws.Credentials{AccessKeyID: "k", SecretAccessKey: "s", CanExpire: true, Expires: end}, "eu-west-1"}, nil
			}}}
			for range 100 {
				_, renewAt, err := signer.KafkaToken(t.Context())
				if wait := time.Until(renewAt); err != nil || wait <= 0 || wait > min(TokenLife, time.Until(end))/2 {
					t.Fatalf("credentials for %v: the next token is due in %v, with %v left: %v", life, wait, time.Until(end), err)
				}
				time.Sleep(time.Until(renewAt))
			}
			failure = errors.New("down")
			for {
				_, renewAt, err := signer.KafkaToken(t.Context())
				if ended := !time.Now().Before(end); ended != (err != nil) || ended && !errors.Is(err, record.ErrPassing) {
					t.Fatalf("with the source down and %v left: %v", time.Until(end), err)
				}
				if time.Sleep(time.Until(renewAt)); err != nil {
					break
				}
			}
			failure = nil
			if _, _, err := signer.KafkaToken(t.Context()); err != nil {
				t.Errorf("with the source back: %v", err)
			}
		})
	}
}
