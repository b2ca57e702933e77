package expr

import (
	"strings"

	"github.com/lockstep/lockstep/record"
)

// kinds is a set of [record.Kind]: what a parameter takes, or what a part of an
// expression can give. Null goes without saying.
type kinds uint16

const (
	booleans   kinds = 1 << record.Bool
	numbers    kinds = 1<<record.Int | 1<<record.Number
	texts      kinds = 1 << record.String
	binaries   kinds = 1 << record.Bytes
	documents  kinds = 1 << record.JSON
	dates      kinds = 1 << record.Date
	clocks     kinds = 1 << record.Time
	timestamps kinds = 1 << record.Timestamp
	durations  kinds = 1 << record.Duration
	objects    kinds = 1 << record.Object
	arrays     kinds = 1 << record.Array

	instants = dates | timestamps
	// moments are what toTimestamp reads.
	moments  = instants | texts
	ordered  = booleans | numbers | texts | binaries | instants | clocks | durations
	anything = ordered | documents | objects | arrays
)

func (k kinds) has(kind record.Kind) bool { return k&(1<<kind) != 0 }

// String names the set as a message would: "a string or bytes".
func (k kinds) String() string {
	var names []string
	for kind := record.Bool; kind < record.Unavailable; kind++ {
		if k.has(kind) && (kind != record.Int || !k.has(record.Number)) {
			names = append(names, kind.String())
		}
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return strings.Join(names, "")
}

// peers returns the kinds that one of k can be compared with. JSON has no times
// but in strings, so a string meets an instant.
func (k kinds) peers() kinds {
	peers := k
	if k&numbers != 0 {
		peers |= numbers
	}
	if k&moments != 0 {
		peers |= moments
	}
	return peers
}

// mismatch words the fault of having got where want is needed.
func mismatch(want, got kinds) string {
	problem := "needs " + want.String() + ", not " + got.String()
	switch {
	case got == documents:
		return problem + "; open it with from_json()"
	case got == texts && want&(objects|arrays) != 0:
		return problem + "; if it holds JSON, open it with from_json()"
	case got&^(instants|durations) == 0 && want&numbers != 0:
		return problem + "; count it in a unit with to_epoch()"
	case got == texts && want&numbers != 0:
		return problem + "; convert it with decimal()"
	case got&^numbers == 0 && want&instants != 0:
		return problem + "; give its unit with from_epoch()"
	case got&^ordered == 0 && want&texts != 0:
		return problem + "; convert it with string()"
	}
	return problem
}
