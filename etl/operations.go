package etl

import "github.com/lockstep/lockstep/internal/admin"

// Operations are the methods of a [Pipeline] that check, preview, report, move offsets and care for dead letters.
// `go doc -all ./internal/admin` describes them, and their results.
type Operations = admin.Admin

// Their arguments.
type (
	MoveOptions     = admin.MoveOptions
	PartitionFilter = admin.PartitionFilter
	RetryOptions    = admin.RetryOptions
)

// The verdicts of Check, and the fates of Preview.
const (
	CheckPassed  = admin.CheckPassed
	CheckWarned  = admin.CheckWarned
	CheckFailed  = admin.CheckFailed
	CheckSkipped = admin.CheckSkipped
	WouldApply   = admin.WouldApply
	WouldSkip    = admin.WouldSkip
	WouldReject  = admin.WouldReject
	WouldHold    = admin.WouldHold
)

// ErrDuplicates matches the refusal of a move that would write records again.
var ErrDuplicates = admin.ErrDuplicates
