package show_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
)

func TestTextEscapesWhatATerminalWouldObey(t *testing.T) {
	got, want := show.Text("é \"\x1b[2J\n\x00\xff\u009b\u202e"), `é "\x1b[2J\n\x00\xff\u009b\u202e`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONIsPrintableAndReadsBack(t *testing.T) {
	const value = "<é>\x1b\x7f\u009b\U000e0001"
	var out strings.Builder
	if err := show.JSON(&out, value); err != nil {
		t.Fatal(err)
	}
	var back string
	text := strings.TrimSpace(out.String())
	if err := json.Unmarshal([]byte(text), &back); err != nil || back != value || show.Text(text) != text {
		t.Errorf("%q reads back as %q, %v", text, back, err)
	}
}
