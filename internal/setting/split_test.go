package setting_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/lockstep/lockstep/internal/setting"
)

func TestSplitKeepsAnErrorThatHasWordsOfItsOwn(t *testing.T) {
	worded := fmt.Errorf("%w at first, and %w later; try again", io.EOF, io.ErrClosedPipe)
	got := fmt.Sprint(setting.Split(errors.Join(errors.Join(io.ErrNoProgress, worded), io.EOF)))
	if want := fmt.Sprint([]error{io.ErrNoProgress, worded, io.EOF}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
