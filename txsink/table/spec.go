// Package table holds the settings of one entry of tables, and the names of tables and columns.
package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/setting"
)

// Mode is how rows are written.
type Mode string

// The write modes.
const (
	Insert    Mode = "insert"
	Upsert    Mode = "upsert"
	Update    Mode = "update"
	Aggregate Mode = "aggregate"
	SQL       Mode = "sql"
)

// Keyed reports whether the mode finds stored rows by a key.
func (m Mode) Keyed() bool { return m == Upsert || m == Update || m == Aggregate }

// Idempotent reports whether writing the same records again changes nothing.
func (m Mode) Idempotent() bool { return m == Upsert || m == Update }

// Action is what to do in a case that a setting names.
type Action string

// The actions. Each setting lists those that it takes.
const (
	Reject       Action = "reject"
	Ignore       Action = "ignore"
	Skip         Action = "skip"
	SkipRecord   Action = "skip_record"
	Hold         Action = "hold"
	Keep         Action = "keep"
	UseDefault   Action = "default"
	AddColumn    Action = "add_column"
	InsertRow    Action = "insert"
	DeleteRow    Action = "delete"
	TruncateRows Action = "truncate"
	Strip        Action = "strip"
	Replace      Action = "replace"
)

// Function folds a column's values in [Aggregate] mode.
type Function string

// The aggregate functions.
const (
	Count Function = "count"
	Sum   Function = "sum"
	Min   Function = "min"
	Max   Function = "max"
	Last  Function = "last"
)

// Fields says which fields are matched to columns by name.
type Fields string

// The choices for [Spec.Fields].
const (
	AutoFields Fields = "auto"
	NoFields   Fields = "none"
)

// ReplicaIdentity says how much of a deleted row Debezium sends.
type ReplicaIdentity string

// The choices for [Spec.ReplicaIdentity].
const (
	AutoIdentity    ReplicaIdentity = "auto"
	DefaultIdentity ReplicaIdentity = "default"
	FullIdentity    ReplicaIdentity = "full"
)

// A Spec is one entry of the configuration's tables: which records it takes,
// how they become rows, and how those are written. Only Name is required.
// Names of tables and columns are written as in SQL, and expressions in CEL.
type Spec struct {
	// Name is table or schema.table. In SQL mode it names the table that the
	// statements mainly write.
	Name string `yaml:"name"`
	// NameFrom is an expression that gives each record's table, instead of Name.
	NameFrom string `yaml:"name_from" language:"cel"`
	// Allow is a regular expression that a name from NameFrom must match whole.
	Allow string `yaml:"allow"`
	// Mode is insert (the default), upsert, update, aggregate or sql.
	Mode Mode `yaml:"mode"`
	// Key lists the columns that identify a row. The default is the primary key.
	Key []string `yaml:"key"`

	// Topics limits the entry to records of these topics.
	Topics []string `yaml:"topics"`
	// Where is an expression that limits the entry to records for which it is true.
	Where string `yaml:"where" language:"cel"`
	// Otherwise limits the entry to records that no entry above it took.
	Otherwise bool `yaml:"otherwise"`
	// From is an expression for the object whose fields are matched to columns.
	// The default is value, or item under Each.
	From string `yaml:"from" language:"cel"`
	// Each is an expression for an array, each element of which becomes a row.
	Each string `yaml:"each" language:"cel"`
	// Columns gives an expression for each of some columns.
	Columns map[string]string `yaml:"columns" language:"cel"`
	// Fields is auto (the default: other columns take the field of their name) or none.
	Fields Fields `yaml:"fields"`
	// Exclude lists fields that go nowhere.
	Exclude []string `yaml:"exclude"`
	// UnknownFields says what becomes of a field that has no column.
	UnknownFields UnknownFields `yaml:"unknown_fields"`
	// Create makes a missing table from the records' schema.
	Create bool `yaml:"create"`
	// Types says, by column, how to read a value whose format does not say.
	Types map[string]Reading `yaml:"types"`
	// Nul is reject (the default), strip or replace, for U+0000 in text or jsonb.
	Nul Action `yaml:"nul"`

	// OnConflict is reject (the default), ignore or skip_record, for an inserted
	// row that breaks a unique key.
	OnConflict Action `yaml:"on_conflict"`
	// Absent is keep (the default) or default, for the stored value of a column
	// whose field is absent.
	Absent Action `yaml:"absent"`
	// Version is a column by which an older record never overwrites a newer row.
	Version string `yaml:"version"`
	// DeleteWhen is an expression. Where it is true, the record, or the element of
	// Each, deletes its row.
	DeleteWhen string `yaml:"delete_when" language:"cel"`
	// OnDelete says what a tombstone, a Debezium delete or DeleteWhen does.
	OnDelete OnDelete `yaml:"on_delete"`
	// ReplicaIdentity is that of Debezium's source table: default or full. Under
	// auto (the default), a delete that depends on which it is gets rejected.
	ReplicaIdentity ReplicaIdentity `yaml:"replica_identity"`
	// OnMissing is reject, skip or insert, for a key that no stored row has. The
	// default is reject in update mode, and insert in aggregate mode.
	OnMissing Action `yaml:"on_missing"`
	// OnTruncate is hold (the default), skip or truncate, for Debezium's truncates.
	OnTruncate Action `yaml:"on_truncate"`
	// Aggregate gives count, sum, min, max or last for each of some columns.
	Aggregate map[string]Function `yaml:"aggregate"`

	// SQL holds statements over the relation batch, separated by semicolons.
	SQL string `yaml:"sql" language:"sql"`
	// Input gives the SQL type of each column of batch.
	Input map[string]string `yaml:"input"`
	// PerRecord runs the statements once for each record.
	PerRecord bool `yaml:"per_record"`
}

// MayLackKey reports whether the entry can mirror a source table that has no key, by inserting and deleting whole rows.
func (s *Spec) MayLackKey() bool {
	return s.Mode == Upsert && s.Key == nil && s.Each == "" && s.Version == "" && s.DeleteWhen == "" && s.OnDelete.Action == DeleteRow
}

// UnknownFields is either an action or a column.
type UnknownFields struct {
	// Action is reject, ignore or add_column. The default is add_column for a table that create made, and else reject.
	Action Action `yaml:"-"`
	// Into is a json or jsonb column that gathers the unknown fields.
	Into string `yaml:"into"`
}

// Default returns the action for a table that create did not make, or "" if there is Into.
func (u UnknownFields) Default() Action {
	if u == (UnknownFields{}) {
		return Reject
	}
	return u.Action
}

// UnmarshalText reads the form that is an action.
func (u *UnknownFields) UnmarshalText(text []byte) error {
	u.Action = Action(text)
	return nil
}

// OnDelete is either an action or a soft delete.
type OnDelete struct {
	// Action is delete (the default) or ignore.
	Action Action `yaml:"-"`
	// Set gives an expression for each column that marks the row as deleted.
	Set map[string]string `yaml:"set" language:"cel"`
}

// UnmarshalText reads the form that is an action.
func (d *OnDelete) UnmarshalText(text []byte) error {
	d.Action = Action(text)
	return nil
}

// A Reading says how to read a value whose format does not say. On an array, a
// range or a composite type it applies to the parts that it fits.
type Reading string

// The readings. Decimal and Bits also take a number, as in decimal(2).
const (
	EpochDays    Reading = "epoch_days"
	EpochSeconds Reading = "epoch_seconds"
	EpochMillis  Reading = "epoch_millis"
	EpochMicros  Reading = "epoch_micros"
	EpochNanos   Reading = "epoch_nanos"
	Seconds      Reading = "seconds"
	Millis       Reading = "millis"
	Micros       Reading = "micros"
	Nanos        Reading = "nanos"
	Base64       Reading = "base64"
	Hex          Reading = "hex"
	UTF8         Reading = "utf8"
	Decimal      Reading = "decimal"
	Bits         Reading = "bits"
	JSON         Reading = "json"
)

var readings = []string{
	string(EpochDays), string(EpochSeconds), string(EpochMillis), string(EpochMicros), string(EpochNanos),
	string(Seconds), string(Millis), string(Micros), string(Nanos), string(Base64), string(Hex), string(UTF8), string(Decimal), string(Bits), string(JSON),
}

// Check reports a reading that does not exist.
func (r Reading) Check() error {
	if name, _, _ := r.Split(); slices.Contains(readings, string(name)) {
		return nil
	}
	return fmt.Errorf("%q is not one of %s, decimal(N), bits(N)%s", r, strings.Join(readings, ", "), setting.Suggest(string(r), readings))
}

// Split separates decimal(2) into its name and its number.
func (r Reading) Split() (name Reading, n int, hasNumber bool) {
	before, after, _ := strings.Cut(string(r), "(")
	digits, closed := strings.CutSuffix(after, ")")
	parsed, err := strconv.ParseInt(digits, 10, 16)
	if name = Reading(before); closed && err == nil && (name == Decimal || name == Bits && parsed > 0) {
		return name, int(parsed), true
	}
	return r, 0, false
}
