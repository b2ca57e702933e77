package mapping

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/internal/panics"
	"github.com/lockstep/lockstep/record"
)

// A Func is a transform written in Go. Package transform describes it.
type Func func(ctx context.Context, m *Message) error

// call runs f, and turns a panic into an error that shows no data.
func (m *Message) call(f Func) (err error) {
	defer panics.Catch(&err, "the Go transform")
	switch err = f(m.ctx, m); {
	case err == nil, isReject(err):
		return err
	case errors.Is(err, record.ErrPassing), m.ctx.Err() != nil:
		return record.Retry(fmt.Errorf("the Go transform: %w", err))
	}
	// Only its text goes on, so that nothing takes its cause for one of Lockstep's own.
	return errors.New("the Go transform: " + err.Error())
}

// With returns a copy of object that has fields, each in the place of any that
// has exactly its name. A field whose kind is [record.Absent] is removed.
func With(object record.Value, fields ...record.Value) record.Value {
	var members []record.Value
	if object.Kind == record.Object {
		members = append(make([]record.Value, 0, len(object.Items)+len(fields)), object.Items...)
	}
	for _, field := range fields {
		if i := slices.IndexFunc(members, func(v record.Value) bool { return v.Name == field.Name }); i >= 0 {
			members[i] = field
		} else {
			members = append(members, field)
		}
	}
	return record.ObjectValue(slices.DeleteFunc(members, func(v record.Value) bool { return v.Kind == record.Absent })...)
}
