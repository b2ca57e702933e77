package txsink

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestALimitIsTheRecordsOrTheServers(t *testing.T) {
	for file, remedy := range map[string]string{"multixact.c": "VACUUM", "varsup.c": "VACUUM", "async.c": "mended", "nbtutils.c": "", "hio.c": ""} {
		refused, _ := errors.AsType[*refusal](blame(&pgconn.PgError{Code: "54000", File: file}, nil))
		if held := refused.hold != nil; held != (remedy != "") || held && !strings.Contains(refused.Error(), remedy) {
			t.Errorf("54000 from %s: %v", file, refused)
		}
	}
}
