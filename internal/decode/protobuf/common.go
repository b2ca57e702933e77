package protobuf

import (
	"strings"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/genproto/googleapis/type/calendarperiod"
	"google.golang.org/genproto/googleapis/type/color"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/datetime"
	"google.golang.org/genproto/googleapis/type/dayofweek"
	"google.golang.org/genproto/googleapis/type/decimal"
	"google.golang.org/genproto/googleapis/type/expr"
	"google.golang.org/genproto/googleapis/type/fraction"
	"google.golang.org/genproto/googleapis/type/interval"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/genproto/googleapis/type/localized_text"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/genproto/googleapis/type/month"
	"google.golang.org/genproto/googleapis/type/phone_number"
	"google.golang.org/genproto/googleapis/type/postaladdress"
	"google.golang.org/genproto/googleapis/type/quaternion"
	"google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lockstep/lockstep/internal/decode/arena"
	"github.com/lockstep/lockstep/internal/decode/logical"
	"github.com/lockstep/lockstep/record"
)

// Schemas import Confluent's files with no reference, as its clients have them built in.
const (
	confluentDecimal = `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`
	confluentVariant = `syntax = "proto3"; package confluent.type; message Variant { bytes metadata = 1; bytes value = 2; }`
	// This one declares only options, which are dropped.
	confluentMeta = `syntax = "proto3"; package confluent;`
)

func commonFile(path string) (file protocompile.SearchResult, found bool) {
	switch path {
	case "confluent/type/decimal.proto", "confluent/types/decimal.proto":
		return protocompile.SearchResult{Source: strings.NewReader(confluentDecimal)}, true
	case "confluent/type/variant.proto":
		return protocompile.SearchResult{Source: strings.NewReader(confluentVariant)}, true
	case "confluent/meta.proto":
		return protocompile.SearchResult{Source: strings.NewReader(confluentMeta)}, true
	}
	for _, known := range []protoreflect.FileDescriptor{
		calendarperiod.File_google_type_calendar_period_proto, color.File_google_type_color_proto,
		date.File_google_type_date_proto, datetime.File_google_type_datetime_proto,
		dayofweek.File_google_type_dayofweek_proto, decimal.File_google_type_decimal_proto,
		expr.File_google_type_expr_proto, fraction.File_google_type_fraction_proto,
		interval.File_google_type_interval_proto, latlng.File_google_type_latlng_proto,
		localized_text.File_google_type_localized_text_proto, money.File_google_type_money_proto,
		month.File_google_type_month_proto, phone_number.File_google_type_phone_number_proto,
		postaladdress.File_google_type_postal_address_proto, quaternion.File_google_type_quaternion_proto,
		timeofday.File_google_type_timeofday_proto,
	} {
		if known.Path() == path {
			// Unlinked, so that its imports are the ones that the schema gets.
			return protocompile.SearchResult{Proto: protodesc.ToFileDescriptorProto(known)}, true
		}
	}
	return file, false
}

// meaning returns what a message of these fields stands for: an object, unless
// it is a common type that has a plainer value.
func meaning(name protoreflect.FullName, fields []record.SchemaField) logical.Type {
	object := record.Schema{Type: record.TypeObject, Fields: fields}
	switch name {
	case "google.protobuf.Timestamp":
		return logical.Of(record.TypeInstant, seconds(record.Timestamp))
	case "google.protobuf.Duration":
		return logical.Of(record.TypeInterval, seconds(record.Duration))
	case "google.protobuf.Struct", "google.protobuf.ListValue", "google.protobuf.Value":
		return logical.Of(record.TypeJSON, unwrap)
	case "google.type.Date":
		return logical.Of(record.TypeDate, calendarDate)
	case "google.type.TimeOfDay":
		return logical.Of(record.TypeTime, timeOfDay)
	case "google.type.Decimal":
		return logical.Of(record.TypeDecimal, unwrap)
	case "confluent.type.Decimal":
		return logical.Of(record.TypeDecimal, logical.ScaledDecimal)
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
