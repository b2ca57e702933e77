// Package kafka is Lockstep's Kafka client: it finds partitions, reads them
// from explicit offsets, and tells when their data is lost. Kafka's own
// committed offsets are written for lag tools, and never decide what is read.
package kafka

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/setting"
)

// CheckProperties reports those of a user's that Lockstep must set itself.
func CheckProperties(c *source.Config) error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(c.Properties)) {
		why := forbidden(name)
		if c.Auth == source.AWSIAM && contradictsIAM(name, c.Properties[name]) {
			why = "kafka.auth: aws_iam signs in by itself, over TLS"
		}
		if why != "" {
			faults = append(faults, setting.Under(errors.New("cannot be set: "+why), "properties", name))
		}
	}
	return errors.Join(faults...)
}

// pinned are the settings that exactly-once rests on.
var pinned = kafka.ConfigMap{
	"isolation.level":          "read_committed",
	"auto.offset.reset":        "error",
	"enable.auto.commit":       false,
	"enable.auto.offset.store": false,
	"enable.partition.eof":     true,
	"check.crcs":               true,
	"allow.auto.create.topics": false,
	// The newer protocol goes on fetching without a coordinator, and fences the wrong static member.
	"group.protocol":                "classic",
	"partition.assignment.strategy": "cooperative-sticky",
}

func forbidden(name string) string {
	name = strings.TrimPrefix(name, "topic.")
	switch _, isPinned := pinned[name]; {
	case isPinned, name == "auto.commit.enable", strings.HasPrefix(name, "go."), strings.HasPrefix(name, "{topic}."):
		return "Lockstep sets it, so that each record is read exactly once"
	case name == "group.id":
		return "use kafka.group_id"
	case name == "bootstrap.servers", name == "metadata.broker.list":
		return "use kafka.brokers"
	}
	return ""
}

// clientSettings returns a client's: its defaults, then the user's properties.
func clientSettings(c *source.Config, defaults kafka.ConfigMap) kafka.ConfigMap {
	settings := kafka.ConfigMap{
		"bootstrap.servers":        strings.Join(c.Brokers, ","),
		"client.id":                "lockstep",
		"socket.keepalive.enable":  true,
		"reconnect.backoff.max.ms": 2000,
		"enable.metrics.push":      false,
		// Failures arrive as events too, and are logged from there.
		"log_level": 0,
	}
	maps.Copy(settings, defaults)
	for name, value := range c.Properties {
		settings[name] = value
	}
	if c.Auth == source.AWSIAM {
		delete(settings, "sasl.mechanism")
		maps.Copy(settings, iamSettings)
	}
	return settings
}

// newClient makes a client. Only the one that joins the group may have a static id.
func newClient(c *source.Config, joins bool, defaults kafka.ConfigMap) (*client, error) {
	settings := clientSettings(c, defaults)
	maps.Copy(settings, pinned)
	// Only producers heed it, but fetch.max.bytes cannot be set below it.
	settings["message.max.bytes"] = 1000
	settings["group.id"] = c.GroupID
	if !joins {
		delete(settings, "group.instance.id")
	}
	consumer, err := kafka.NewConsumer(&settings)
	if err != nil {
		return nil, setting.Errorf("kafka.properties", "%v", err)
	}
	queue, err := queueOf(consumer)
	if err != nil {
		return nil, errors.Join(err, consumer.Close())
	}
	return &client{consumer: consumer, queue: queue, signIn: startSignIn(c, consumer)}, nil
}

func Version() string {
	_, version := kafka.LibraryVersion()
	return version
}
