package integration

import (
	"context"
	"net/url"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/proxy"
)

// closedAddress is a loopback address that is ours, and on which nothing listens.
func closedAddress(t *testing.T) string {
	t.Helper()
	port, err := daemon.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return daemon.Addr(port)
}

// throughProxy puts a proxy between Lockstep and its database.
func throughProxy(t *testing.T, env *harness.Env) *proxy.Proxy {
	between := proxy.New(t, env.DatabaseURL)
	env.DatabaseURL = between.URL
	return between
}

// withLogin returns a database's URL for another user.
func withLogin(t *testing.T, databaseURL, user, password string) string {
	t.Helper()
	address, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	address.User = url.UserPassword(user, password)
	return address.String()
}

// asStranger makes Lockstep connect as a new role without privileges, and returns its name.
func asStranger(t *testing.T, env *harness.Env) string {
	t.Helper()
	role := broker.UniqueName("stranger")
	env.DB.Exec(`REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE ` + role + ` LOGIN PASSWORD 'strange'`)
	t.Cleanup(func() {
		// Roles outlive their database, and the test's own context has ended by now.
		_, _ = env.DB.Pool.Exec(context.Background(), `DROP OWNED BY `+role+` CASCADE; DROP ROLE `+role)
	})
	env.DatabaseURL = withLogin(t, env.DB.URL, role, "strange")
	return role
}

// asRole is asStranger for a role that may do everything with the present tables, and make more.
func asRole(t *testing.T, env *harness.Env) string {
	t.Helper()
	role := asStranger(t, env)
	env.DB.Exec(`GRANT ALL ON SCHEMA public TO ` + role + `; GRANT ALL ON ALL TABLES IN SCHEMA public TO ` + role)
	return role
}

// lockWaitsSQL counts the sessions of the test's database that wait for a lock.
const lockWaitsSQL = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`

// holdLocks runs sql in a transaction that stays open until commit is called.
func holdLocks(t *testing.T, env *harness.Env, sql string) (commit func()) {
	t.Helper()
	tx, err := env.DB.Pool.Begin(t.Context())
	expectNoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // Only a failed test leaves it open.
	_, err = tx.Exec(t.Context(), sql)
	expectNoError(t, err)
	return func() {
		t.Helper()
		expectNoError(t, tx.Commit(t.Context()))
	}
}
