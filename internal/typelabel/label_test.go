package typelabel_test

import (
	"bytes"
	"encoding/gob"
	"testing"

	"github.com/lockstep/lockstep/internal/typelabel"
	"github.com/lockstep/lockstep/record"
)

func TestALabelIsStoredByItsBranch(t *testing.T) {
	branch := typelabel.Branch{Name: "shop.Opened", Oneof: "event"}
	var stored bytes.Buffer
	if err := gob.NewEncoder(&stored).Encode(record.Value{Label: branch.Label()}); err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(stored.Bytes(), []byte(branch.Name)) {
		t.Errorf("another process could not tell the branch from %q", stored.Bytes())
	}
	var read record.Value
	if err := gob.NewDecoder(&stored).Decode(&read); err != nil || read.Label.Branch() != branch {
		t.Errorf("got %v, %v", read.Label.Branch(), err)
	}
}
