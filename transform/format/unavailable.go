package format

import (
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
)

// IsUnavailable reports whether v is the marker that Debezium sends for a
// column whose value it does not have, in the shape of any column type, with
// or without a schema.
func IsUnavailable(v *record.Value) bool { return logical.IsUnavailable(v) }
