package protobuf

import (
	"strings"
	"time"

	"github.com/bufbuild/protocompile"
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
)

const confluentDecimal = `syntax = "proto3"; package confluent.type;
	message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`

// confluentFiles are imported with no reference, as Confluent's clients have them built in.
var confluentFiles = map[string]string{
	"confluent/type/decimal.proto":  confluentDecimal,
	"confluent/types/decimal.proto": confluentDecimal,
	"confluent/type/variant.proto":  `syntax = "proto3"; package confluent.type; message Variant { bytes metadata = 1; bytes value = 2; }`,
	// This one declares only options, which are dropped.
	"confluent/meta.proto": `syntax = "proto3"; package confluent;`,
}

// commonFile finds one of Confluent's files, or of Google's, which their packages register.
func commonFile(path string) (file protocompile.SearchResult, found bool) {
	if text, found := confluentFiles[path]; found {
		return protocompile.SearchResult{Source: strings.NewReader(text)}, true
	}
	known, err := protoregistry.GlobalFiles.FindFileByPath(path)
	if err != nil || known.Package() != "google.type" {
		return file, false
	}
	// Unlinked, so that its imports are the ones that the schema gets.
	return protocompile.SearchResult{Proto: protodesc.ToFileDescriptorProto(known)}, true
}

var commonTypes = map[protoreflect.FullName]logical.Type{
	"google.protobuf.Timestamp": logical.Of(record.TypeInstant, seconds(record.Timestamp)),
	"google.protobuf.Duration":  logical.Of(record.TypeInterval, seconds(record.Duration)),
	"google.protobuf.Struct":    logical.Of(record.TypeJSON, unwrap),
	"google.protobuf.ListValue": logical.Of(record.TypeJSON, unwrap),
	"google.protobuf.Value":     logical.Of(record.TypeJSON, unwrap),
	"google.type.Date":          logical.Of(record.TypeDate, calendarDate),
	"google.type.TimeOfDay":     logical.Of(record.TypeTime, timeOfDay),
	"google.type.Decimal":       logical.Of(record.TypeDecimal, unwrap),
	"confluent.type.Decimal":    logical.Of(record.TypeDecimal, logical.ScaledDecimal),
}

// meaning returns what a message of these fields stands for: an object, unless
// it is a common type that has a plainer value.
func meaning(name protoreflect.FullName, fields []record.SchemaField) logical.Type {
	object := record.Schema{Type: record.TypeObject, Fields: fields}
	if common, found := commonTypes[name]; found {
		return common
	}
	if wrapped := object.Field("value"); wrapped != nil && len(fields) == 1 && name.Parent() == "google.protobuf" {
		return logical.Type{Schema: *wrapped, Convert: unwrap}
	}
	return logical.Type{Schema: object}
}

// unwrap replaces a message by the one field that is set.
func unwrap(v *record.Value, _ *arena.Arena) error {
	inner := record.NullValue()
	for _, member := range v.Items {
		if member.Kind != record.Null && member.Name != "null_value" && member.Name != UnknownFields {
			inner = member
		}
	}
	*v = inner.Named(v.Name)
	return nil
}

func seconds(kind record.Kind) logical.Conversion {
	return func(v *record.Value, _ *arena.Arena) error {
		return logical.Seconds(v, kind, v.Field("seconds").Int, v.Field("nanos").Int)
	}
}

func calendarDate(v *record.Value, _ *arena.Arena) error {
	year, month, day := int(v.Field("year").Int), time.Month(v.Field("month").Int), int(v.Field("day").Int)
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if y, m, d := midnight.Date(); year < 1 || y != year || m != month || d != day {
		return record.Rejectf(code,
			"%04d-%02d-%02d is not a whole date: send a real year, month and day, or leave the field unset", year, month, day)
	}
	*v = record.Value{Kind: record.Date, Name: v.Name, Int: midnight.Unix() / (24 * 60 * 60)}
	return nil
}

func timeOfDay(v *record.Value, _ *arena.Arena) error {
	h, m, s, nanos := v.Field("hours").Int, v.Field("minutes").Int, v.Field("seconds").Int, v.Field("nanos").Int
	if min(h, m, s, nanos) < 0 || h > 24 || m > 59 || s > 60 {
		return record.Rejectf(code, "%02d:%02d:%02d and %d nanoseconds is not a time of day", h, m, s, nanos)
	}
	return logical.Seconds(v, record.Time, (h*60+m)*60+s, nanos)
}
