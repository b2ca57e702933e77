package kafka

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/awsiam"
	"github.com/lockstep/lockstep/record"
)

// iamSettings are those of a client under kafka.auth: aws_iam.
var iamSettings = kafka.ConfigMap{"security.protocol": "sasl_ssl", "sasl.mechanisms": "OAUTHBEARER"}

// contradictsIAM reports whether a user's property asks for another way to sign in.
func contradictsIAM(name, value string) bool {
	if name == "sasl.mechanism" { // Its other name.
		name += "s"
	}
	if ours, isOurs := iamSettings[name].(string); isOurs {
		return !strings.EqualFold(value, ours)
	}
	return strings.Contains(name, "sasl.")
}

var errNoTokenYet = record.Retry(errors.New("kafka.auth: AWS's credentials have not come yet; check that their source can be reached"))

// A signIn keeps a client in tokens. It goes by the clock, and not by the
// client's requests for one: those come only with a poll, which a reader may not get to for hours.
type signIn struct {
	cancel  context.CancelFunc
	renewer sync.WaitGroup
	// failure points to why the client has no good token, or to nil.
	failure atomic.Pointer[error]
}

// startSignIn does nothing for a client that signs in by its properties. Any other connects once it has its first token.
func startSignIn(config *source.Config, client kafka.Handle) *signIn {
	ctx, cancel := context.WithCancel(context.Background())
	s := &signIn{cancel: cancel}
	if config.Auth != source.AWSIAM {
		s.failure.Store(new(error))
		return s
	}
	s.failure.Store(&errNoTokenYet)
	signer := awsiam.NewSigner("kafka.auth", config.Brokers[0])
	s.renewer.Go(func() {
		for ctx.Err() == nil {
			token, renewAt, err := signer.KafkaToken(ctx)
			if err == nil {
				err = client.SetOAuthBearerToken(kafka.OAuthBearerToken{TokenValue: token, Expiration: time.Now().Add(awsiam.TokenLife)})
			}
			s.failure.Store(&err)
			select {
			case <-time.After(time.Until(renewAt)):
			case <-ctx.Done():
			}
		}
	})
	return s
}

func (s *signIn) err() error { return *s.failure.Load() }

// stop must return before the client is freed.
func (s *signIn) stop() {
	s.cancel()
	s.renewer.Wait()
}
