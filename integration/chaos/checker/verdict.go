// Package checker compares the database with the producers' history. It imports
// nothing of the product.
//
// A record is owed if Kafka acknowledged it, outside a transaction or in one
// whose commit it acknowledged too. A record of an aborted transaction is
// forbidden. Any other may have reached the log or not, so it may be stored
// once or never, and a transaction in doubt wholly or not at all; if stored, it
// counts as owed in every other check.
//
// Snapshots are taken during the run, each of the offsets since the one
// before, and are judged at its end, when the history is complete.
package checker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An Anomaly is a way to break the promise.
type Anomaly string

// The anomalies.
const (
	Lost        Anomaly = "lost"
	Doubled     Anomaly = "doubled"
	Reordered   Anomaly = "reordered"
	AbortedRead Anomaly = "taken from an aborted transaction"
	Torn        Anomaly = "transactions stored in part"
	Altered     Anomaly = "altered or never sent"
	WrongFate   Anomaly = "good but rejected, or bad but applied"
	WrongCell   Anomaly = "upserted rows unlike the model"
	WrongLedger Anomaly = "accounts unlike the model"
	OutOfStep   Anomaly = "snapshots out of step with kafka_offsets"
)

// A Verdict is the result of a check.
type Verdict struct {
	// Rows and Letters count the records stored as each.
	Rows, Letters int
	// Aborted counts the forbidden records, and InDoubt those free to be absent.
	Aborted, InDoubt int
	Snapshots        int
	// Anomalies has the count of each that was found.
	Anomalies map[Anomaly]int

	examples []string
}

func (v *Verdict) note(anomaly Anomaly, format string, args ...any) {
	const examplesOfEach = 5
	if v.Anomalies[anomaly]++; v.Anomalies[anomaly] <= examplesOfEach {
		v.examples = append(v.examples, fmt.Sprintf("  %s: %s", anomaly, fmt.Sprintf(format, args...)))
	}
}

func (v *Verdict) String() string {
	lines := []string{
		fmt.Sprintf("%d records (%d rows, %d dead letters): %d lost, %d doubled, %d reordered",
			v.Rows+v.Letters, v.Rows, v.Letters, v.Anomalies[Lost], v.Anomalies[Doubled], v.Anomalies[Reordered]),
		fmt.Sprintf("%d records of aborted transactions, %d of them stored; %d records in doubt; %d snapshots",
			v.Aborted, v.Anomalies[AbortedRead], v.InDoubt, v.Snapshots),
	}
	for _, anomaly := range slices.Sorted(maps.Keys(v.Anomalies)) {
		lines = append(lines, fmt.Sprintf("%d %s", v.Anomalies[anomaly], anomaly))
	}
	return strings.Join(append(lines, v.examples...), "\n")
}
