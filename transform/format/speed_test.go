package format_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

const (
	note      = "ring twice gift wrap please call before noon"
	orderJSON = `{"id":1,"user_id":734021,"status":"paid","country":"BD","amount":512.07,"qty":3,"paid":true,` +
		`"created_at":"2026-01-01T00:00:00.001Z","note":"` + note + `"}`
)

type sample struct {
	name    string
	decoder format.Decoder
	data    []byte
}

// orders returns the same order in each format that is meant to be fast.
func orders(t testing.TB) []sample {
	server := registry.New(t, registry.Options{})
	set := open(t, registryConfig(server.URL))
	schema := avroRecord("Order", "id", `"long"`, "user_id", `"long"`, "status", `"string"`, "country", `"string"`,
		"amount", avroDecimal, "qty", `"int"`, "paid", `"boolean"`, "created_at", avroLogical("long", "timestamp-millis"), "note", `["null","string"]`)
	avro := server.Add(t, "a", registry.Avro, schema)
	avroOrder := []byte(datum(1, 734021, "paid", "BD", "\x00\xc8\x07", 3, []byte{1}, 1767225600001, 1, note))
	source := proto3(`int64 id = 1; int64 user_id = 2; string status = 3; string country = 4; double amount = 5; int32 qty = 6; bool paid = 7;
		google.protobuf.Timestamp created_at = 8; string note = 9;`)
	proto := server.Add(t, "p", registry.Protobuf, source)
	protoOrder := marshal(t, source,
		`id:1 user_id:734021 status:"paid" country:"BD" amount:512.07 qty:3 paid:true created_at{seconds:1767225600 nanos:1000000} note:"`+note+`"`)
	connect := `{"type":"struct","fields":[{"field":"id","type":"int64"},{"field":"user_id","type":"int64"},{"field":"status","type":"string"},` +
		`{"field":"country","type":"string"},{"field":"amount",` + connectDecimal(2)[1:] + `,{"field":"qty","type":"int32"},{"field":"paid","type":"boolean"},` +
		`{"field":"created_at",` + debezium("string", "time.ZonedTimestamp")[1:] + `,{"field":"note","type":"string","optional":true}]}`
	decoder := func(name format.Name) format.Decoder { return set.Decoder(name, format.ValuePart) }
	return []sample{
		{"json", decoder(format.JSON), []byte(orderJSON)},
		{"connect-json", decoder(format.ConnectJSON), []byte(wrapped(connect, strings.Replace(orderJSON, "512.07", `"AMgH"`, 1)))},
		{"avro", valueDecoder(t, avroConfig(t, schema)), avroOrder},
		{"protobuf", valueDecoder(t, protobufConfig(t, source)), []byte(protoOrder)},
		{"csv", valueDecoder(t, csvConfig("order_id", "user_id", "status", "country", "amount", "qty", "paid", "created_at", "note")),
			[]byte("A-1,734021,paid,BD,512.07,3,true,2026-01-01T00:00:00.001Z," + note)},
		{"registry-avro", decoder(format.Registry), avro.Frame(avroOrder)},
		{"registry-protobuf", decoder(format.Registry), proto.Frame([]byte("\x00" + protoOrder))},
	}
}

func TestFastFormatsDoNotAllocate(t *testing.T) {
	for _, s := range orders(t) {
		var v record.Value
		allocations := testing.AllocsPerRun(1000, func() {
			v = record.Value{}
			if err := s.decoder.Decode(t.Context(), &v, "t", s.data, nil); err != nil || v.Field("amount").Text != "512.07" {
				t.Fatalf("%s: %s, %v", s.name, show(v), err)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations a record", s.name, allocations)
		}
	}
}

func TestStringsOutliveTheNextRecords(t *testing.T) {
	d := valueDecoder(t, avroConfig(t, `"double"`))
	texts := make([]string, 2000)
	for i := range texts {
		v, err := decode(t.Context(), d, "t", []byte(datum(float64(i))), nil)
		if err != nil {
			t.Fatal(err)
		}
		texts[i] = v.Text
	}
	for i, text := range texts {
		if text != strconv.Itoa(i) {
			t.Fatalf("%d became %q", i, text)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	server := registry.New(b, registry.Options{})
	jsonSchema := server.Add(b, "j", registry.JSON, `{"type":"object"}`)
	for _, s := range append(orders(b),
		sample{"registry-json", valueDecoder(b, registryConfig(server.URL)), jsonSchema.Frame([]byte(orderJSON))},
		sample{"text", valueDecoder(b, format.Config{Value: format.Text}), []byte(orderJSON)},
		sample{"bytes", valueDecoder(b, format.Config{Value: format.Bytes}), []byte(orderJSON)},
	) {
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			ctx := b.Context()
			var v record.Value
			for b.Loop() {
				v = record.Value{}
				if err := s.decoder.Decode(ctx, &v, "t", s.data, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
