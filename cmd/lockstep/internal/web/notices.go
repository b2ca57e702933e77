package web

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/engine"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/session"
)

// routineWait is how long a partition may wait for another, or for a lock, without a notice.
const routineWait = 2 * time.Second

// A tone is how grave something is, and its class on the page.
type tone string

const (
	// bad needs a person, and warn may come to. note is as it should be, but is not the usual.
	bad, warn, note tone = "bad", "warn", "note"
	good, quiet     tone = "good", "quiet"
)

// A condition sums up a pipeline in a word or two.
type condition struct {
	Tone  tone   `json:"tone"`
	State string `json:"state"`
}

// A notice tells of one cause, and what to do about it. Commands are in backticks.
type notice struct {
	condition
	Title  string    `json:"title"`
	Text   string    `json:"text"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Others are the messages of more partitions with this cause, where they differ from Text.
	Others []string `json:"others,omitempty"`
}

// assess returns a pipeline's condition, and its notices with the gravest first. stored may be empty.
func assess(view fleet.View, own etl.Snapshot, stored reading[admin.Status]) (condition, []notice) {
	notices := []notice{}
	if view.Problem != "" {
		notices = append(notices, problemNotice(view, own))
	}
	if own.Running || view.Problem == "" {
		partitions := withStored(own.Partitions, stored.Value)
		notices = append(notices, slices.Concat(holdNotices(partitions), outageNotices(own, stored), readingNotices(own, partitions))...)
	}
	gravity := func(n notice) int { return slices.Index([]tone{bad, warn, note}, n.Tone) }
	slices.SortStableFunc(notices, func(a, b notice) int { return gravity(a) - gravity(b) })
	switch {
	case len(notices) > 0:
		return notices[0].condition, notices
	case !own.Running && len(own.Partitions) > 0:
		return condition{quiet, "Stopped"}, notices
	case !own.Running:
		return condition{warn, "Starting"}, notices
	case !slices.ContainsFunc(own.Partitions, func(p etl.PartitionStatus) bool { return p.Phase != partition.Standby }):
		return condition{quiet, "Standing by"}, notices
	}
	return condition{good, "Healthy"}, notices
}

// withStored returns the instance's own partitions, and what the database says of those that others have.
func withStored(own []etl.PartitionStatus, stored *admin.Status) []etl.PartitionStatus {
	if stored == nil {
		return own
	}
	all := list.Filter(own, func(p etl.PartitionStatus) bool { return p.Phase != partition.Standby })
	ours := list.By(all, etl.PartitionStatus.TopicPartition)
	for _, row := range stored.Partitions {
		if ours[row.Partition] == nil {
			other := etl.PartitionStatus{Partition: row.Partition, Offset: *row.Offset, Hold: row.Hold}
			if row.Paused {
				other.Phase = partition.Paused
			}
			all = append(all, other)
		}
	}
	return all
}

func problemNotice(view fleet.View, own etl.Snapshot) notice {
	text := fmt.Sprintf("%s\n`lockstep check` lists what to mend. Then reload with `kill -HUP %d`, where Lockstep runs.",
		view.Problem, os.Getpid())
	if own.Running {
		return notice{condition: condition{bad, "File refused"}, Title: "The file is refused, so the pipeline runs as it was", Text: text}
	}
	return notice{condition: condition{bad, "Not running"}, Title: "The pipeline does not run", Text: text}
}

// holdNotices tell each cause once. Those that only follow from another hold come last.
func holdNotices(partitions []etl.PartitionStatus) []notice {
	stopped := list.Filter(partitions, func(p etl.PartitionStatus) bool {
		return needsPerson(p) || p.Hold != nil && time.Since(p.Hold.Since) > routineWait
	})
	held := list.Filter(stopped, needsPerson)
	follows := func(p etl.PartitionStatus) bool { return p.Hold.Reason == string(hold.BehindHold) }
	stopped = append(slices.DeleteFunc(slices.Clone(stopped), follows), list.Filter(stopped, follows)...)
	return list.Map(hold.ByCause(stopped, holdDetail), func(alike []etl.PartitionStatus) notice {
		first := alike[0]
		n := notice{condition: condition{note, "Waiting"}, Text: first.Hold.Detail, Reason: first.Hold.Reason, Since: first.Hold.Since}
		state := "waiting"
		if needsPerson(first) {
			n.condition, state = condition{bad, english.Plural(len(held), "partition", "") + " held"}, "held"
		}
		n.Title = subject(alike) + " " + state
		if len(alike) == 1 && first.Offset >= 0 {
			n.Title += fmt.Sprintf(" at offset %d", first.Offset)
		}
		for _, other := range alike[1:] {
			if other.Hold.Detail != n.Text {
				n.Others = append(n.Others, other.String()+": "+other.Hold.Detail)
			}
		}
		return n
	})
}

func needsPerson(p etl.PartitionStatus) bool {
	return p.Hold != nil && !hold.Reason(p.Hold.Reason).IsWait()
}

func holdDetail(p etl.PartitionStatus) string { return p.Hold.Detail }

func outageNotices(own etl.Snapshot, stored reading[admin.Status]) []notice {
	switch {
	case own.Trouble != "" && !own.Running:
		return []notice{{condition: condition{warn, "Starting"}, Title: "Waiting to start", Text: own.Trouble, Since: own.TroubleSince}}
	case own.Trouble != "":
		return []notice{{
			condition: condition{warn, "Retrying"}, Title: "Retrying", Since: own.TroubleSince,
			Text: own.Trouble + "\nLockstep goes on by itself once that is over.",
		}}
	case stored.Error != "" && own.Running:
		return []notice{{condition: condition{warn, "Retrying"}, Title: "The database cannot be read", Text: stored.Error}}
	}
	return nil
}

// readingNotices tell why records that nothing holds are not in their tables.
func readingNotices(own etl.Snapshot, partitions []etl.PartitionStatus) (notices []notice) {
	add := func(tone tone, state, title, text string) {
		notices = append(notices, notice{condition: condition{tone, state}, Title: title, Text: text})
	}
	if own.Unmatched != "" {
		add(warn, "No topic", "There is nothing to read", own.Unmatched)
	}
	for _, gap := range own.Gaps {
		add(warn, "Has a gap", gap.Table+" has a gap", session.DescribeGap(gap)+"\nEach prints its plan, and acts once you add --execute.")
	}
	switch growing, shrinking := trending(partitions, engine.Growing), trending(partitions, engine.Shrinking); {
	case own.Trouble != "": // That is the cause.
	case len(growing) > 0:
		add(warn, "Falling behind", subject(growing)+" falling behind", "Records are not written as fast as they come. "+
			"Look for a slow table or trigger, or a low max_rate_per_partition; with more partitions than workers, raise workers.")
	case len(shrinking) > 0:
		add(note, "Catching up", subject(shrinking)+" catching up", "The backlog is shrinking.")
	}
	if paused := list.Filter(partitions, func(p etl.PartitionStatus) bool { return p.Phase == partition.Paused }); len(paused) > 0 {
		add(note, "Paused", subject(paused)+" paused",
			"Nothing is committed from there, while Kafka's retention goes on. End the pause with `lockstep resume`")
	}
	return notices
}

func trending(partitions []etl.PartitionStatus, trend engine.Trend) []etl.PartitionStatus {
	return list.Filter(partitions, func(p etl.PartitionStatus) bool { return p.Trend == trend })
}

// subject begins a sentence about some partitions.
func subject(partitions []etl.PartitionStatus) string {
	return display.Some(list.Map(partitions, etl.PartitionStatus.String)) + " " + english.PluralWord(len(partitions), "is", "are")
}
