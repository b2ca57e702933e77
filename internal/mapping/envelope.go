package mapping

import (
	"context"

	"github.com/lockstep/lockstep/record"
)

// Decode returns a record's whole value, which lasts until the next record.
func (m *Mapper) Decode(ctx context.Context, rec *record.Record) (*record.Value, error) {
	m.message.reset(ctx, rec)
	return m.message.decodedValue()
}

// Envelope returns the whole value of the record that was just mapped, as it came.
func (m *Mapper) Envelope() (*record.Value, error) {
	if m.message.replaced {
		return m.Decode(m.message.ctx, m.message.Record)
	}
	return m.message.decodedValue()
}
