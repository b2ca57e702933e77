package session

import (
	"errors"
	"slices"

	"github.com/lockstep/lockstep/internal/decode/schemaregistry"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// ErrSetup matches the errors that a change of the configuration or of the
// database must mend, and that trying again will not.
var ErrSetup = errors.New("wrong setup")

// WrongSetup marks err with [ErrSetup], and leaves its text alone.
func WrongSetup(err error) error { return wrongSetup{err} }

type wrongSetup struct{ error }

func (e wrongSetup) Unwrap() error      { return e.error }
func (wrongSetup) Is(target error) bool { return target == ErrSetup }

// Passing reports whether err ends without anyone's help. A hold was blamed where it arose, whatever it wraps.
func Passing(err error) bool {
	_, held := errors.AsType[*hold.Error](err)
	return !held && (errors.Is(err, record.ErrPassing) || pg.Passing(err))
}

// HoldOf sorts a failure that is not passing by its reason, and adds the remedy for lost data.
func HoldOf(partition offsets.Partition, err error) *hold.Error {
	if cause, ok := errors.AsType[*hold.Error](err); ok {
		return cause
	}
	loss, isLoss := errors.AsType[*kafka.Loss](err)
	_, isBlocked := errors.AsType[*offsetstore.BlockedError](err)
	reason := hold.Setup
	switch {
	case isLoss && loss.Resume != nil:
		remedy := "restore the topic, or"
		if loss.Remedy != "" {
			remedy = loss.Remedy + "; then"
		}
		return hold.Errorf(hold.DataLoss, "%w; %s go on at offset %d with `lockstep resolve --topic %s --partition %d --accept-loss --execute`",
			err, remedy, loss.Resume.Offset, partition.Topic, partition.Number)
	case isLoss:
		return hold.Errorf(hold.DataLoss, "%w; restore the topic, or take it out of the configuration", err)
	case errors.Is(err, offsetstore.ErrRestoring):
		reason = hold.MissingOffset
	case isBlocked:
		reason = hold.Locked
	case errors.Is(err, kafka.ErrOtherCluster):
		reason = hold.OtherCluster
	case errors.Is(err, kafka.ErrUnreadable):
		reason = hold.Unreadable
	}
	return &hold.Error{Reason: reason, Err: err}
}

// LikelyCause explains, without quoting the record, a rejection that tells of the wrong format.
func LikelyCause(code string, rec *record.Record) string {
	switch foreign := schemaregistry.ForeignFraming(string(format.ValuePart), rec.Value, rec.Headers); {
	case foreign != "" && slices.Contains([]string{"invalid_framing", "invalid_json", "invalid_avro", "invalid_protobuf"}, code):
		return "; " + foreign
	case code != "invalid_json":
		return ""
	case len(rec.Value) >= 5 && rec.Value[0] == 0 && rec.Value[1] == 0:
		return "; it looks like Avro or Protobuf in a schema registry's framing, so set format.value: registry, and format.registry.url"
	}
	return "; if the values are Avro or Protobuf with a schema registry, set format.value: registry, and for any other format name it there"
}
