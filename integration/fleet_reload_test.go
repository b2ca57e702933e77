package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReloadFollowsASchemaFileAndANewEnding(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "numbers")
	saveSchema := func(fields string) {
		expectNoError(t, os.WriteFile(filepath.Join(f.folder, "n.proto"), []byte(`syntax = "proto3"; message N {`+fields+`}`), 0o644))
	}
	saveSchema("int64 n = 1;")
	f.write("numbers", "", "format: {value: protobuf, schema_file: n.proto}", "errors: {on_bad_record: hold}")
	lockstep := f.run()
	f.topics["numbers"].Send("\x08\x01\x10\x07")
	lockstep.await("/readyz", http.StatusServiceUnavailable, "bad_record")

	saveSchema("int64 n = 1; int64 m = 2;")
	lockstep.reload()
	f.DB.Await(`TABLE numbers`, "1|7")

	renamed := strings.TrimSuffix(f.path("numbers"), "yaml") + "yml"
	expectNoError(t, os.Rename(f.path("numbers"), renamed))
	lockstep.reload()
	lockstep.await("/pipelines/numbers/status", http.StatusOK, renamed, `"state":"Healthy"`)
}
