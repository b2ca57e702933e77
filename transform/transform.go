// Package transform has what a Go program needs to change records, or to make their rows, before the
// configured mapping sees them. docs/library.md has examples.
package transform

import (
	"time"

	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/record"
)

// A Func is a transform written in Go. It sees each record, tombstones included,
// before the configured mapping does, and may
//
//   - do nothing, and so leave the record to the mapping;
//   - give the mapping another value, with [Message.SetValue];
//   - make the rows itself, with [Message.Emit] and [Message.Delete];
//   - drop the record, with [Message.Skip].
//
// It is called from several goroutines at once, and may see a record more than
// once; only the rows are written exactly once.
//
// Its error decides the record's fate. One from [record.Rejectf] makes it a dead
// letter, and one from [record.Retry] has it tried again. Any other error holds
// the partition and is logged, so must not quote the record. A panic holds too.
type Func = mapping.Func

// A Message is one record on its way through a [Func], and lasts for that call.
// `go doc ./internal/mapping Message` describes its methods: Value, Key, SetValue, Emit, Delete and Skip.
type Message = mapping.Message

// Scalar lists the Go types that [Field] takes. For an exact decimal, a null or
// anything nested, pass a [record.Value].
type Scalar interface {
	bool | int | int32 | int64 | string | []byte | time.Time | record.Value
}

// Field returns v as a named field, for [Message.Emit], [Message.Delete] and [With].
func Field[T Scalar](name string, v T) record.Value {
	var field record.Value
	switch v := any(v).(type) {
	case bool:
		field = record.BoolValue(v)
	case int:
		field = record.IntValue(int64(v))
	case int32:
		field = record.IntValue(int64(v))
	case int64:
		field = record.IntValue(v)
	case string:
		field = record.StringValue(v)
	case []byte:
		field = record.BytesValue(v)
	case time.Time:
		field = record.TimestampValue(v)
	case record.Value:
		field = v
	}
	return field.Named(name)
}

// With returns a copy of object that has fields, each in the place of any that
// has exactly its name. A field whose kind is [record.Absent] is removed.
func With(object record.Value, fields ...record.Value) record.Value {
	return mapping.With(object, fields...)
}
