package awsiam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/sync/singleflight"

	"github.com/lockstep/lockstep/record"
)

const (
	fetchTimeout = 20 * time.Second
	// rereadInterval is for credentials that name no end. Those in a file may have one all the same, and be replaced.
	rereadInterval = time.Minute
	// leastPause spares a source that fails, or that has nothing newer.
	leastPause = time.Second
	// sessionName replaces the SDK's, which is new at each renewal. Kafka ends a connection whose principal changes.
	sessionName = "lockstep"
)

// An identity is who signs, and for which region.
type identity struct {
	aws.Credentials
	region string
}

// A keyring keeps an identity, and renews it when half of its life is left. The
// SDK's own cache keeps some kinds to their last moment, too late for a token.
type keyring struct {
	fetch   func(context.Context) (identity, error)
	renewal singleflight.Group
	last    atomic.Pointer[outcome]
}

// An outcome is that of a renewal, and stands until renewAt.
type outcome struct {
	identity
	err     error
	renewAt time.Time
}

func (k *keyring) current(ctx context.Context) (*outcome, error) {
	if last := k.last.Load(); last == nil || !time.Now().Before(last.renewAt) {
		select {
		case <-k.renewal.DoChan("", func() (any, error) { k.renew(); return nil, nil }):
		case <-ctx.Done():
			return nil, record.Retry(fmt.Errorf("waiting for AWS's credentials: %w", ctx.Err()))
		}
	}
	last := k.last.Load()
	return last, last.err
}

func (k *keyring) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	var next outcome
	next.identity, next.err = k.fetch(ctx)
	if last := k.last.Load(); next.err != nil && last != nil && last.HasKeys() {
		// A source that has worked may be down for a while. What it gave serves to its end.
		next.identity, next.err = last.identity, record.Retry(next.err)
		if !last.Expired() {
			next.err = nil
		}
	}
	pause := rereadInterval
	if next.CanExpire || next.err != nil {
		pause = max(time.Until(next.Expires)/2, leastPause)
	}
	next.renewAt = time.Now().Add(pause)
	k.last.Store(&next)
}

// fetchIdentity asks the SDK's usual sources. region is that of the server, if its name tells.
func fetchIdentity(ctx context.Context, region string, options ...func(*config.LoadOptions) error) (identity, error) {
	options = append(options, config.WithDefaultRegion(region), config.WithLogger(logging.Nop{}),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName)
		}),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName)
		}))
	settings, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return identity{}, fmt.Errorf("AWS's settings cannot be read: %w; check the AWS_ variables, and the files in ~/.aws", err)
	}
	if region = cmp.Or(region, settings.Region); region == "" {
		return identity{}, errors.New("the server's name does not tell its AWS region; set AWS_REGION")
	}
	credentials, err := settings.Credentials.Retrieve(ctx)
	if err == nil {
		return identity{credentials, region}, nil
	}
	if _, ran := errors.AsType[*processcreds.ProviderError](err); ran && strings.Contains(err.Error(), "process output:") {
		return identity{}, errors.New("the credential_process of the AWS profile prints no JSON that the SDK can read; run it to see") // The SDK quotes it.
	}
	passing := ctx.Err() != nil || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
	err = fmt.Errorf("no AWS credentials: %w; give the machine, task or pod a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret",
		err)
	if passing {
		err = record.Retry(err)
	}
	return identity{}, err
}
