package etl

import "github.com/lockstep/lockstep/internal/admin"

// Operations are the methods of a [Pipeline] that do what an operator's commands do.
// `go doc -all ./internal/admin` describes them, and the names below.
type Operations = admin.Admin

// Their arguments and results.
type (
	Verdict         = admin.Verdict
	Finding         = admin.Finding
	Origin          = admin.Origin
	FromGroup       = admin.FromGroup
	FromCheckpoint  = admin.FromCheckpoint
	OffsetIs        = admin.OffsetIs
	FromTable       = admin.FromTable
	MoveOptions     = admin.MoveOptions
	MovePlan        = admin.MovePlan
	Move            = admin.Move
	PartitionFilter = admin.PartitionFilter
	Fate            = admin.Fate
	Preview         = admin.Preview
	PreviewRow      = admin.PreviewRow
	PreviewCell     = admin.PreviewCell
	ResolvePlan     = admin.ResolvePlan
	RetryOptions    = admin.RetryOptions
	RetryReport     = admin.RetryReport
	Selection       = admin.Selection
	Status          = admin.Status
	PartitionReport = admin.PartitionReport
)

// The values of Verdict, OffsetIs and Fate.
const (
	CheckPassed  = admin.CheckPassed
	CheckWarned  = admin.CheckWarned
	CheckFailed  = admin.CheckFailed
	CheckSkipped = admin.CheckSkipped
	NextOffset   = admin.NextOffset
	LastOffset   = admin.LastOffset
	WouldApply   = admin.WouldApply
	WouldSkip    = admin.WouldSkip
	WouldReject  = admin.WouldReject
	WouldHold    = admin.WouldHold
)

// ErrDuplicates matches the refusal of a move that would write records again.
var ErrDuplicates = admin.ErrDuplicates
