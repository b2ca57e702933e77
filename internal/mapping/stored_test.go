package mapping_test

import (
	"os"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/rejects"
)

// A stored result is found by a digest of its expression and its inputs, so that digest is a storage format too.
// Users' dead letters hold such bytes as testdata/masked.gob, so never write that file again.
func TestAStoredRedactionStillGivesItsRow(t *testing.T) {
	const config = `tables: [{name: t, exclude: [pin], columns: {v: "mask(value.card, 2)", hash: sha256(value.user)}}]`
	r, formats := newRig(t, config, "t(id int8 key, v text, hash text)"), openFormats(t, config)
	original := value(`{"id":1,"pin":"s3cret","card":"s3cret42","user":"s3cret@example.com"}`)
	rows, err := r.rows(original)
	must(t, err)
	want := list.Map(rows, describe)

	kept, err := os.ReadFile("testdata/masked.gob")
	must(t, err)
	stored := letter{&rejects.Redaction{Value: []byte(`{"id":1}`), Kept: kept}, original}
	if got := r.restore(formats, stored, nil); len(want) != 1 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
