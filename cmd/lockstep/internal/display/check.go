package display

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/admin"
)

// A Check is one part of `lockstep check`, with its faults traced to their lines.
type Check struct {
	Subject string        `json:"subject"`
	Verdict admin.Verdict `json:"verdict"`
	// Messages are the faults, or else the summary.
	Messages []string `json:"messages"`
}

func Checks(checks []Check) string {
	const margin = "%-8s %-14s "
	indent := fmt.Sprintf(margin, "", "")
	var out strings.Builder
	for _, check := range checks {
		verdict := string(check.Verdict)
		if check.Verdict == admin.CheckFailed {
			verdict = strings.ToUpper(verdict)
		}
		for _, message := range check.Messages {
			fmt.Fprintf(&out, margin+"%s\n", verdict, check.Subject, Lines(message, indent+"  "))
		}
	}
	return out.String()
}
