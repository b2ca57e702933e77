package format_test

import (
	"math"
	"testing"
	"time"

	typepb "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/confluent/type"
	samples "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/test"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/integration/harness/registry/confluent"
	"github.com/lockstep/lockstep/record"
)

func TestConfluentSerializers(t *testing.T) {
	type Purchase struct {
		ID    int64
		Price float64
		Note  *string
		Tags  []string
		At    time.Time
	}
	at := time.Date(2023, 11, 14, 22, 13, 20, 12e6, time.UTC)
	purchase := &Purchase{ID: 9007199254740993, Price: 512.07, Tags: []string{"é"}, At: at}

	server := registry.New(t, registry.Options{})
	d := valueDecoder(t, registryConfig(server.URL))
	producer := confluent.New(t, server.URL)
	check := func(m confluent.Message, want string) {
		t.Helper()
		var headers []record.Header
		for _, header := range m.Headers {
			headers = append(headers, record.Header(header))
		}
		if (len(headers) > 0) != producer.InHeader {
			t.Errorf("%d headers, with InHeader=%t", len(headers), producer.InHeader)
		}
		expect(t, d, string(m.Value), want, headers...)
	}
	for _, producer.InHeader = range []bool{false, true} {
		check(producer.Avro(purchase), `{ID:9007199254740993 Price:#512.07 Note:null Tags:["é"] At:2023-11-14T22:13:20.012Z}`)
		check(producer.JSON(purchase), `{ID:#9007199254740993 Price:#512.07 Note:null Tags:["é"] At:"2023-11-14T22:13:20.012Z"}`)
		check(producer.Protobuf(&samples.NestedMessage{
			UserId:    &samples.UserId{UserId: &samples.UserId_OtherUserId{OtherUserId: 7}},
			UpdatedAt: timestamppb.New(at), Status: samples.Status_INACTIVE, MapType: map[string]string{"k": "v"},
		}), `{user_id:{kafka_user_id:null other_user_id:7 another_id:null} is_active:false experiments_active:[] `+
			`updated_at:2023-11-14T22:13:20.012Z status:"INACTIVE" complex_type:null map_type:{k:"v"} inner:null}`)
		check(producer.Protobuf(&samples.NestedMessage_InnerMessage{Id: "x", Ids: []int32{1, -1}}), `{id:"x" ids:[1 -1]}`)
		check(producer.Protobuf(&samples.DependencyMessage{TestMesssage: &samples.TestMessage{TestFloat: 0.1, TestUint64: math.MaxUint64}}),
			`{is_active:false test_messsage:{test_string:"" test_bool:false test_bytes:x test_double:#0 test_float:#0.1 test_fixed32:0 test_fixed64:0 `+
				`test_int32:0 test_int64:0 test_sfixed32:0 test_sfixed64:0 test_sint32:0 test_sint64:0 test_uint32:0 test_uint64:#18446744073709551615}}`)
		check(producer.Protobuf(&typepb.Decimal{Value: []byte{0x30, 0x39}, Scale: 2}), `#123.45`)
	}
}
