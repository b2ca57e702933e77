package etl

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/govalue"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/mapping"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Handler is a [Typed], of any type.
type Handler interface{ install(*Config) error }

// Typed gives a program each record's value as a T, whatever the format. Either function may be nil.
//
// T is read as encoding/json would read it, but names also match across underscores, and a number
// may come in a string, or go into one. A record that T cannot hold is a dead letter.
//
// If T is a pointer, a tombstone arrives as nil. Otherwise the functions never see one: it is left
// to the mapping, or with Handle it is skipped, unless a table could delete, when it is a dead letter.
//
// An error from [Rejectf] makes a dead letter, and one from [Retry] has the function called again.
// Any other error, or a panic, holds the partition; it is logged, so must not quote the record.
type Typed[T any] struct {
	// Handle returns a record's rows, which commit all or none, in order. With none the record is skipped.
	// It runs in several goroutines, and may see a record more than once. Without it, the mapping makes the rows.
	Handle func(ctx context.Context, r *Record[T]) ([]Row, error)
	// Hook runs in each transaction, after the rows are written, and gets its records as Handle left them, without the
	// rejected. It must not change them, since it may be called again. It is a [Hook] in all else.
	Hook func(ctx context.Context, tx Tx, records []*Record[T]) error
}

// A Record is a Kafka record with its value decoded. A test makes one with a literal.
type Record[T any] struct {
	Value     T
	Topic     string
	Partition int32
	Offset    int64
	Timestamp time.Time
	// Key and Headers are as Kafka has them, and must not be changed.
	Key     []byte
	Headers []Header
	// Rows are what Handle returned, once it has.
	Rows []Row

	// message decodes the key while Handle runs. Later it is handled.
	message *Message
}

var handled = new(Message)

// A Row is written to a table in the mode of its first entry in [Config.Tables].
type Row struct {
	Table string
	// Value is a struct, a pointer to one, or a map by column. A field goes to the column of its db tag or of its
	// name, and may be of any type that pgx takes for that column. The tag "-" leaves it out, and the option
	// omitzero makes it absent when it is zero, so that the default or the stored value applies.
	Value any
	// Delete deletes the row with the key in Value, as the table's on_delete says.
	Delete bool
}

// DecodeKey decodes the key into what a pointer points to, in the configured format. It is for Handle, whose error it can be.
// In a Record made by a test, the key is JSON or else text.
func (r *Record[T]) DecodeKey(pointer any) error {
	dst := reflect.ValueOf(pointer)
	if dst.Kind() != reflect.Pointer || dst.IsNil() || r.message == handled {
		return errors.New("DecodeKey takes a pointer, and works only while Handle runs")
	}
	dst = dst.Elem()
	dst.SetZero()
	key, err := r.key(dst.Kind() == reflect.Struct || dst.Kind() == reflect.Map)
	if err != nil {
		return err
	}
	if key.Kind == record.Null && dst.Kind() != reflect.Pointer {
		return Rejectf("missing_key", "the Kafka key is null, which Go's %s cannot hold; decode it into a pointer", dst.Type())
	}
	return govalue.DecoderFor(dst.Type()).Decode(dst, key)
}

func (r *Record[T]) key(hasFields bool) (*record.Value, error) {
	switch {
	case r.message != nil:
		return mapping.KeyOf(r.message, hasFields)
	case r.Key == nil:
		return new(record.NullValue()), nil
	}
	key, err := json.Parse(string(r.Key))
	if err != nil {
		key = record.StringValue(string(r.Key))
	}
	return &key, nil
}

// install expresses the handler as a transform and a hook.
func (t Typed[T]) install(c *Config) error {
	switch {
	case t.Handle == nil && t.Hook == nil:
		return setting.Errorf("Handler", "needs Handle, Hook or both")
	case c.Transform != nil:
		return setting.Errorf("Handler", "takes the place of Transform; set one of them")
	case c.Hook != nil && t.Hook != nil:
		return setting.Errorf("Handler", "has a Hook, and so has the Config; set one of them")
	}
	typ := reflect.TypeFor[T]()
	h := &handler[T]{Typed: t, decoder: govalue.DecoderFor(typ), nullable: typ.Kind() == reflect.Pointer, config: c}
	c.Transform = h.transform
	if t.Hook != nil {
		c.Hook = h.hook
	}
	return nil
}

type handler[T any] struct {
	Typed[T]
	decoder  *govalue.Decoder
	nullable bool
	config   *Config
}

func (h *handler[T]) transform(ctx context.Context, m *Message) error {
	value, err := m.Value()
	if err != nil {
		return err
	}
	// Some converters write a tombstone as a null inside their framing.
	tombstone := value.Kind == record.Absent || value.Kind == record.Null && h.config.Format.Envelope == format.Debezium
	switch {
	case tombstone && !h.nullable:
		return h.passTombstone(m)
	case !tombstone && value.Kind == record.Null:
		return Rejectf("wrong_shape", "the value is null, and is no tombstone; correct the producer")
	}
	r := &Record[T]{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp, Key: m.Record.Key, message: m}
	if len(m.Headers) > 0 {
		r.Headers = slices.Clone(m.Headers)
	}
	if err := h.decoder.Decode(reflect.ValueOf(&r.Value).Elem(), &value); err != nil {
		return err
	}
	if h.Handle != nil {
		m.Skip()
		r.Rows, err = h.Handle(ctx, r)
	}
	r.message = handled
	for _, row := range r.Rows {
		mapping.EmitValue(m, row.Table, row.Value, row.Delete)
	}
	if h.Hook != nil {
		// What the values point to is taken to be as large as the record.
		mapping.Keep(m, r, int(unsafe.Sizeof(*r))+len(r.Rows)*int(unsafe.Sizeof(Row{}))+len(m.Record.Value))
	}
	return err
}

// passTombstone deals with one that T cannot stand for. Only Handle could know which rows its key meant.
func (h *handler[T]) passTombstone(m *Message) error {
	if h.Handle == nil {
		return nil
	}
	for i := range h.config.Tables {
		spec := &h.config.Tables[i]
		if (spec.Mode == table.Upsert || spec.Mode == table.Update) && spec.OnDelete.Action != table.Ignore {
			return Rejectf("undeliverable_delete", "the record is a tombstone; make the handler an etl.Typed[*%s], "+
				"which gets it as nil, or set on_delete: ignore", reflect.TypeFor[T]())
		}
	}
	m.Skip()
	return nil
}

func (h *handler[T]) hook(ctx context.Context, tx Tx, _ []record.Record) error {
	kept := mapping.KeptIn(ctx)
	if len(kept) == 0 {
		return nil
	}
	return h.Hook(ctx, tx, list.Map(kept, func(r any) *Record[T] { return r.(*Record[T]) }))
}
