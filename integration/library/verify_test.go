package library

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/etl"
)

func TestAReplayInTheLibraryRunsNoHook(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.DB.Exec(createSeen)
	r.config.Hook = noteSeen
	r.send(1, 100)
	pipeline, _ := r.start()
	r.DB.Await(`SELECT count(*) FROM seen`, "100")
	r.DB.Exec(`DELETE FROM l WHERE n = 7`)

	report, err := pipeline.Verify(t.Context())
	must(t, err)
	if report.Verdict != etl.TablesDiffer || strings.Join(report.Tables[0].Missing.Samples, " ") != "(7)" {
		t.Errorf("got %+v", report)
	}
	_, err = pipeline.Rebuild(t.Context(), "l", etl.RebuildOptions{Execute: true})
	must(t, err)
	report, err = pipeline.Verify(t.Context())
	must(t, err)
	if report.Verdict != etl.TablesPartial || report.Tables[0].Verdict != etl.TablesEqual {
		t.Errorf("only the hook should be unchecked: %+v", report)
	}
	r.DB.Expect(`SELECT (SELECT count(*) FROM l), count(*) FROM seen`, "100|100")

	const exitPartial = 5
	if printed := r.Command(`tables: [{name: l}]`, "verify").ExpectExit(exitPartial).Stdout(); !strings.Contains(printed, "Pipeline.Verify") {
		t.Errorf("the command, which lacks the Go code, printed: %s", printed)
	}
}
