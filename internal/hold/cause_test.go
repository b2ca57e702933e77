package hold

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/internal/list"
)

func TestCausesDifferByMoreThanPartitionsAndOffsets(t *testing.T) {
	groups := ByCause([]string{
		"a/0: record 7 in t_1 (SQLSTATE 42501); `lockstep resolve --topic a`",
		"a/0: record 7 in t_2 (SQLSTATE 42501); `lockstep resolve --topic a`",
		"b.c/12: record 99 in t_1 (SQLSTATE 42501); `lockstep resolve --topic b.c`",
		"a/0: record 7 in t_1 (SQLSTATE 53100); `lockstep resolve --topic a`",
	}, func(text string) string { return text })
	if got := fmt.Sprint(list.Map(groups, func(group []string) int { return len(group) })); got != "[2 1 1]" {
		t.Errorf("got %q", groups)
	}
}
