package pg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Unreachable words a failure to get an answer from the server, with each cause once and the remedy.
func Unreachable(err error, loginRemedy string) error {
	remedy := "check postgres.url, and that the server is up"
	if code := Code(err); strings.HasPrefix(code, "28") {
		remedy = loginRemedy
	} else if code != "" && !Passing(err) {
		remedy = "check postgres.url"
	}
	where, cause := "", err.Error()
	if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		server := net.JoinHostPort(failed.Config.Host, strconv.Itoa(int(failed.Config.Port)))
		where, cause = " at "+server, distinctCauses(failed.Unwrap())
	} else if errors.Is(err, context.DeadlineExceeded) {
		cause = "it does not answer in time"
	}
	return reworded{fmt.Sprintf("cannot reach Postgres%s: %s; %s", where, cause, remedy), err}
}

// Plain rewords a failure to connect, and a time-out that has no explanation yet. Other errors stay as they are.
func Plain(err error, loginRemedy string) error {
	if _, failed := errors.AsType[*pgconn.ConnectError](err); failed {
		return Unreachable(err, loginRemedy)
	}
	if errors.Is(err, context.DeadlineExceeded) && strings.HasSuffix(err.Error(), context.DeadlineExceeded.Error()) {
		return reworded{"Postgres does not answer in time; see whether it is up, within reach, and not overloaded", err}
	}
	return err
}

// dialling matches what the driver puts before a cause.
var dialling = regexp.MustCompile(`^\S+ \(.*?\): (server error: |dial error: (dial \w+ \S+: (connect: )?)?)?`)

// distinctCauses sums up the driver's tries, of which there is one for each address, with TLS and without.
func distinctCauses(err error) string {
	var causes []string
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if cause := dialling.ReplaceAllString(line, ""); !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return strings.Join(causes, ", and ")
}

type reworded struct {
	text  string
	cause error
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }
