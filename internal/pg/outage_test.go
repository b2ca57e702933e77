package pg

import (
	"errors"
	"testing"
)

func TestTheTriesOfAConnectionAreToldOnce(t *testing.T) {
	six := errors.New("[::1]:5432 (localhost): dial error: dial tcp [::1]:5432: connect: connection refused")
	four := errors.New("127.0.0.1:5432 (localhost): dial error: dial tcp 127.0.0.1:5432: connect: connection refused")
	other := errors.New("127.0.0.1:5433 (localhost): server error: FATAL: the database system is starting up (SQLSTATE 57P03)")
	const want = "connection refused, and FATAL: the database system is starting up (SQLSTATE 57P03)"
	if got := distinctCauses(errors.Join(six, six, four, four, other)); got != want {
		t.Errorf("got %q", got)
	}
}
