package offsetstore_test

import (
	"testing"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
)

func TestAReleaseSparesWhatIsClaimedMeanwhile(t *testing.T) {
	store, db := newStore(t)
	owner := newOwner(t, store)
	must(t, store.Release(t.Context(), owner, func() []offsets.Partition {
		claims(t, store, owner, offsetstore.DisplaceNone)
		return nil
	}))
	must(t, store.Release(t.Context(), owner, func() []offsets.Partition { return []offsets.Partition{only} }))
	db.Expect(`SELECT owner IS NULL FROM kafka_offsets`, "f")
	must(t, store.Release(t.Context(), owner, nil))
	db.Expect(`SELECT owner IS NULL FROM kafka_offsets`, "t")
}

func TestTheStampChangesWithTheRowsAndTheInstances(t *testing.T) {
	store, db := newStore(t)
	var last string
	expect := func(changed bool, after string) {
		t.Helper()
		stamp, err := store.Stamp(t.Context())
		must(t, err)
		if changed != (stamp != last) {
			t.Errorf("after %s the stamp went from %q to %q", after, last, stamp)
		}
		last = stamp
	}
	expect(true, "the start")
	newOwner(t, store)
	expect(true, "a new lease")
	db.Exec(`UPDATE lockstep_leases SET renewed_at = renewed_at + interval '1 s'`)
	expect(false, "a renewal")
	for _, change := range []string{
		`UPDATE lockstep_leases SET renewed_at = now() - interval '1 minute'`, `UPDATE kafka_offsets SET paused = true`, `DELETE FROM kafka_offsets`,
	} {
		db.Exec(change)
		expect(true, change)
	}
}
