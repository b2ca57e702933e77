// Package confluent writes records with confluent-kafka-go's own serializers,
// which register their schemas as a real producer's do.
package confluent

import (
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	"google.golang.org/protobuf/proto"
)

// A Producer serializes values for one registry.
type Producer struct {
	// InHeader puts the schema's GUID in a header, instead of its id in the value.
	InHeader bool

	t      testing.TB
	client schemaregistry.Client
}

// A Message is a serialized value, and the headers that go with it.
type Message struct {
	Value   []byte
	Headers []kafka.Header
}

// New returns a Producer for the registry at url.
func New(t testing.TB, url string) *Producer {
	t.Helper()
	client, err := schemaregistry.NewClient(schemaregistry.NewConfig(url))
	p := &Producer{t: t, client: client}
	p.check(err)
	t.Cleanup(func() { p.check(client.Close()) })
	return p
}

// Avro serializes a pointer to a struct, whose type gives the schema.
func (p *Producer) Avro(value any) Message {
	p.t.Helper()
	s, err := avrov2.NewSerializer(p.client, serde.ValueSerde, avrov2.NewSerializerConfig())
	p.check(err)
	return p.serialize(s, &s.BaseSerializer, "avro", value)
}

// JSON serializes a pointer to a struct, whose type gives the JSON Schema.
func (p *Producer) JSON(value any) Message {
	p.t.Helper()
	s, err := jsonschema.NewSerializer(p.client, serde.ValueSerde, jsonschema.NewSerializerConfig())
	p.check(err)
	return p.serialize(s, &s.BaseSerializer, "json", value)
}

// Protobuf serializes a message, and registers its imports as references.
func (p *Producer) Protobuf(message proto.Message) Message {
	p.t.Helper()
	s, err := protobuf.NewSerializer(p.client, serde.ValueSerde, protobuf.NewSerializerConfig())
	p.check(err)
	return p.serialize(s, &s.BaseSerializer, "protobuf", message)
}

func (p *Producer) serialize(s serde.Serializer, base *serde.BaseSerializer, topic string, value any) Message {
	p.t.Helper()
	if p.InHeader {
		base.SchemaIDSerializer = serde.HeaderSchemaIDSerializer
	}
	headers, data, err := s.SerializeWithHeaders(topic, value)
	p.check(err)
	return Message{data, headers}
}

func (p *Producer) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
