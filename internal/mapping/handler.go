package mapping

import (
	"context"

	"github.com/lockstep/lockstep/record"
)

// These are what a typed handler needs of a Message. They are functions, so that its methods stay those of a transform.

// EmitValue is [Message.Emit], or [Message.Delete], for a struct or a map of the program's.
func EmitValue(m *Message, table string, row any, removes bool) {
	m.emissions = append(m.emissions, emitted{table: table, removes: removes, typed: true, value: row})
}

// KeyOf is [Message.Key] for a reader that knows whether the key has fields.
func KeyOf(m *Message, hasFields bool) (*record.Value, error) { return m.keyAs(hasFields) }

// Keep has a value, which takes about size bytes, go with the record to the hook.
func Keep(m *Message, value any, size int) { m.kept, m.keptSize = value, size }

// Kept returns what was kept for the last record, or nil, and its size.
func (m *Mapper) Kept() (value any, size int) { return m.message.kept, m.message.keptSize }

type keptKey struct{}

// WithKept returns the context for a hook whose records have these values kept.
func WithKept(ctx context.Context, values []any) context.Context {
	return context.WithValue(ctx, keptKey{}, values)
}

// KeptIn undoes [WithKept].
func KeptIn(ctx context.Context) []any {
	values, _ := ctx.Value(keptKey{}).([]any)
	return values
}

// encodeRow makes the fields of a typed emission. That waits for its table, since pgx encodes for a column's type.
func (m *Message) encodeRow(e *emitted, b *binding) error {
	fields, err := m.encoder.AppendRow(m.fields, e.value, func(name string) uint32 {
		if column := b.fields.role(name); column >= 0 {
			return b.target.Table.Columns[column].Type.OID
		}
		return 0
	})
	if err == nil {
		e.row, m.fields = record.ObjectValue(fields[len(m.fields):]...), fields
	}
	return err
}
