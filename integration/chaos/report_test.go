package chaos

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A recovery is a fault that has struck, and how long progress took to follow its end.
type recovery struct {
	kind       *kind
	assignment string
	alone      bool
	took       time.Duration
}

func (r recovery) String() string { return fmt.Sprintf("(%s: %.1f s)", r.kind.name, r.took.Seconds()) }

type report []recovery

func (r report) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\tcount\tdirect\tgroup\talone\tmedian recovery\tworst")
	for i := range kinds {
		var times []time.Duration
		modes, alone := map[string]int{}, 0
		for _, one := range r {
			if one.kind != &kinds[i] {
				continue
			}
			times = append(times, one.took)
			if modes[one.assignment]++; one.alone {
				alone++
			}
		}
		if slices.Sort(times); len(times) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%.2f s\t%.2f s\n", kinds[i].name, len(times), modes["direct"], modes["group"],
				alone, times[len(times)/2].Seconds(), slices.Max(times).Seconds())
		}
	}
	_ = table.Flush() // A Builder cannot fail.
	return text.String()
}
