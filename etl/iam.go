package etl

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/internal/awsiam"
	"github.com/lockstep/lockstep/internal/setting"
)

// signInWithIAM gives each new connection a fresh token for a password. That is
// sent as it is, so the attempts without TLS that sslmode allows are dropped.
func signInWithIAM(config *pgxpool.Config) error {
	conn := config.ConnConfig
	attempts := append([]*pgconn.FallbackConfig{{Host: conn.Host, Port: conn.Port, TLSConfig: conn.TLSConfig}}, conn.Fallbacks...)
	if slices.ContainsFunc(attempts, func(a *pgconn.FallbackConfig) bool { return a.Host != conn.Host || a.Port != conn.Port }) {
		return setting.Errorf("postgres.url",
			"names several servers, but a token of aws_iam is for one; name the endpoint that follows a failover")
	}
	encrypted := slices.IndexFunc(attempts, func(a *pgconn.FallbackConfig) bool { return a.TLSConfig != nil })
	if encrypted < 0 {
		return setting.Errorf("postgres.url", "allows no TLS, which aws_iam needs; name the server's host, and write sslmode=verify-full")
	}
	conn.TLSConfig, conn.Fallbacks = attempts[encrypted].TLSConfig, nil
	signer := awsiam.NewSigner("postgres.auth", conn.Host)
	config.BeforeConnect = func(ctx context.Context, conn *pgx.ConnConfig) (err error) {
		conn.Password, err = signer.PostgresToken(ctx, conn.Host, conn.Port, conn.User)
		return err
	}
	return nil
}
