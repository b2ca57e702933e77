// Package txsink writes batches of records to PostgreSQL, each in the
// transaction that advances its offsets.
//
// A [Batch] is staged chunks of records. A [Writer] commits it: whole if it can,
// and otherwise in shorter and shorter attempts, each a transaction with its own
// offsets, until the record that fails stands alone. What that failure means is a
// matter of blame: it becomes a dead letter, or its partition stops while the others go on.
package txsink

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// DeadLetter is the choice for [Policy.OnBadRecord] that keeps a partition going.
const DeadLetter table.Action = "dead_letter"

// A Policy says what becomes of bad records.
type Policy struct {
	// OnBadRecord is dead_letter or hold. The default is dead_letter, and hold
	// under Debezium's envelope.
	OnBadRecord table.Action `yaml:"on_bad_record"`
	// MaxBad is how many bad records a partition takes before it holds.
	MaxBad MaxBad `yaml:"max_bad"`
	// ForeignKeyWait is how long a partition waits for a parent row from another
	// one, before the record counts as bad. The default is 1m.
	ForeignKeyWait *time.Duration `yaml:"foreign_key_wait"`
}

// MaxBad tells a flood of bad records, which is seldom the records' fault. A
// partition holds past Records in a row, or past both Records and Ratio within
// Window. Skipped records do not count.
type MaxBad struct {
	// Records is 100 by default.
	Records int `yaml:"records"`
	// Ratio is the share of bad records, above 0 and up to 1. The default is 0.5.
	Ratio float64 `yaml:"ratio"`
	// Window is 1m by default.
	Window time.Duration `yaml:"window"`
}

// Resolve fills in the defaults and reports faults. fallback is the default of OnBadRecord.
func (p *Policy) Resolve(fallback table.Action) error {
	if p.OnBadRecord == "" {
		p.OnBadRecord = fallback
	}
	if p.ForeignKeyWait == nil {
		p.ForeignKeyWait = new(time.Minute)
	}
	faults := []error{
		setting.Choose("on_bad_record", &p.OnBadRecord, DeadLetter, table.Hold),
		setting.Positive("max_bad.records", &p.MaxBad.Records, 100),
		setting.Positive("max_bad.ratio", &p.MaxBad.Ratio, 0.5),
		setting.Positive("max_bad.window", &p.MaxBad.Window, time.Minute),
		setting.Positive("foreign_key_wait", p.ForeignKeyWait, 0),
	}
	if p.MaxBad.Ratio > 1 {
		faults = append(faults, setting.Errorf("max_bad.ratio", "is a share, so at most 1: write 0.5 for half"))
	}
	return errors.Join(faults...)
}

// A Sink is what the writers of one instance share.
type Sink struct {
	Store *offsetstore.Store
	Owner offsets.Owner
	// Policy must be resolved.
	Policy Policy
	// Hook, if set, runs in each transaction.
	Hook Hook
	// Rollups, if set, has the roll-ups that each transaction must keep.
	Rollups *rollup.Keeper
	// Replica is set if the writes fire no triggers and no foreign keys.
	Replica bool
	// Redact, if set, says what a dead letter keeps in place of its record.
	// targets are the tables that the record may have been mapped to.
	Redact func(ctx context.Context, rec *record.Record, targets []*relation.Target) (*rejects.Redaction, error)

	turns turns
}
