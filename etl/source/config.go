// Package source says what a pipeline reads from Kafka, and from where.
package source

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/setting"
)

// Assignment says who gets a partition.
type Assignment string

// The assignments.
const (
	// Direct gives every partition to the newest instance; the others stand by.
	Direct Assignment = "direct"
	// Group lets Kafka's group coordinator share them among the instances.
	Group Assignment = "group"
)

// OnDataLoss says what to do when Kafka no longer has the next record.
type OnDataLoss string

// The choices for [Config.OnDataLoss].
const (
	HoldOnLoss     OnDataLoss = "hold"
	ContinueOnLoss OnDataLoss = "continue"
)

// Auth is a way to sign in that takes more than fixed settings.
type Auth string

// AWSIAM signs tokens for MSK or RDS, with the credentials that AWS's SDK finds.
const AWSIAM Auth = "aws_iam"

// Config says what to read, and from where. It needs Brokers, and one of
// Topics, TopicPattern and Partitions.
type Config struct {
	// Brokers are host:port addresses of some of the cluster's brokers.
	Brokers []string `yaml:"brokers"`
	// Topics are read whole.
	Topics []string `yaml:"topics"`
	// TopicPattern is a regular expression for whole topic names, instead of Topics.
	TopicPattern string `yaml:"topic_pattern"`
	// Partitions lists, by topic, the only partitions to read, instead of Topics.
	Partitions map[string][]int32 `yaml:"partitions"`
	// TransactionTopic is Debezium's topic of transactions. With it, the source's
	// transactions are applied whole, in their order, across all tables and partitions.
	TransactionTopic string `yaml:"transaction_topic"`
	// Assignment is direct (the default) or group.
	Assignment Assignment `yaml:"assignment"`
	// Start is where the group's first start begins: earliest (the default),
	// latest, a time, or offsets by topic and partition.
	Start Position `yaml:"start"`
	// OnDataLoss is hold (the default) or continue.
	OnDataLoss OnDataLoss `yaml:"on_data_loss"`
	// GroupID is the name in Kafka, to join and to mirror offsets under. The
	// default is lockstep- and the group.
	GroupID string `yaml:"group_id"`
	// MirrorOffsets copies positions to Kafka for lag tools. The default is true.
	MirrorOffsets *bool `yaml:"mirror_offsets"`
	// MaxRatePerPartition is in records a second. The default, 0, is no limit.
	MaxRatePerPartition float64 `yaml:"max_rate_per_partition"`
	// Auth, if it is aws_iam, signs in to MSK with the credentials that AWS's SDK finds.
	Auth Auth `yaml:"auth"`
	// Properties are librdkafka's, such as those for TLS and SASL.
	Properties map[string]string `yaml:"properties"`

	pattern *regexp.Regexp
}

var topicSyntax = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Resolve fills in the defaults for a Lockstep group, and reports every fault.
func (c *Config) Resolve(group string) error {
	if c.GroupID == "" {
		c.GroupID = "lockstep-" + group
	}
	if c.MirrorOffsets == nil {
		c.MirrorOffsets = new(true)
	}
	faults := []error{
		setting.Choose("assignment", &c.Assignment, Direct, Group),
		setting.Choose("on_data_loss", &c.OnDataLoss, HoldOnLoss, ContinueOnLoss),
		setting.Positive("max_rate_per_partition", &c.MaxRatePerPartition, 0),
		c.resolveTopics(),
		c.checkTransactionTopic(),
	}
	if c.Auth != "" {
		faults = append(faults, setting.Choose("auth", &c.Auth, AWSIAM))
	}
	if len(c.Brokers) == 0 {
		faults = append(faults, setting.Errorf("brokers", "is required, such as [localhost:9092]"))
	}
	return errors.Join(faults...)
}

func (c *Config) resolveTopics() error {
	var faults []error
	switch ways := min(len(c.Topics), 1) + min(len(c.TopicPattern), 1) + min(len(c.Partitions), 1); {
	case ways == 0:
		return setting.Errorf("topics", "is required, unless topic_pattern or partitions says what to read")
	case ways > 1:
		return setting.Errorf("topics", "only one of topics, topic_pattern and partitions can say what to read")
	case len(c.Partitions) > 0 && c.Assignment == Group:
		return setting.Errorf("partitions", "cannot be fixed under assignment: group, where Kafka deals them out; use topics")
	case c.TopicPattern != "":
		if _, err := regexp.Compile(c.TopicPattern); err != nil {
			return setting.Under(err, "topic_pattern")
		}
		c.pattern = regexp.MustCompile(`^(?:` + c.TopicPattern + `)$`)
	}
	for i, topic := range c.Topics {
		if !topicSyntax.MatchString(topic) {
			faults = append(faults, setting.Errorf("topics."+strconv.Itoa(i),
				"%q is not a topic's name, which has only letters, digits, '.', '_' and '-'; for a pattern, use topic_pattern", topic))
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(c.Partitions)) {
		if numbers := c.Partitions[topic]; !topicSyntax.MatchString(topic) || len(numbers) == 0 || slices.Min(numbers) < 0 {
			faults = append(faults, setting.Under(errors.New("needs a topic's name, and its partitions as numbers from 0"), "partitions", topic))
		}
	}
	return errors.Join(faults...)
}

func (c *Config) checkTransactionTopic() error {
	switch {
	case c.TransactionTopic == "":
		return nil
	case !topicSyntax.MatchString(c.TransactionTopic):
		return setting.Errorf("transaction_topic", "%q is not a topic's name, such as shop.transaction", c.TransactionTopic)
	case len(c.Partitions) > 0:
		return setting.Errorf("partitions", "cannot be fixed with transaction_topic, since a transaction may be on any of them; use topics")
	case c.Assignment == Group:
		return setting.Errorf("assignment", "must be direct with transaction_topic, since one instance must have all of a transaction")
	}
	return nil
}

// Named returns the topics that the configuration names, in order.
func (c *Config) Named() []string {
	names := slices.AppendSeq(slices.Clone(c.Topics), maps.Keys(c.Partitions))
	if c.TransactionTopic != "" {
		names = append(names, c.TransactionTopic)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Wants reports whether the configuration asks for a partition. A pattern
// never matches Kafka's own topics.
func (c *Config) Wants(topic string, partition int32) bool {
	if topic == c.TransactionTopic && topic != "" {
		return true
	}
	if c.pattern != nil {
		return c.pattern.MatchString(topic) && !strings.HasPrefix(topic, "__")
	}
	return slices.Contains(c.Topics, topic) || slices.Contains(c.Partitions[topic], partition)
}

func (c *Config) String() string { return fmt.Sprintf("Kafka at %s", strings.Join(c.Brokers, ",")) }
