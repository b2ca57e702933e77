// Package propose samples a topic, and proposes a table and a configuration that
// take its records.
package propose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Request says what to sample. It needs Brokers, and Topic or TopicPattern.
type Request struct {
	Brokers             []string
	Topic, TopicPattern string
	Auth                source.Auth
	Properties          map[string]string
	// Registry is a URL, which may hold a user and a password.
	Registry string
	// Group and Table default to names made from the topic's.
	Group, Table string
	// Key names the fields or columns by which to upsert.
	Key []string
}

// A Proposal is a table and how records reach it.
type Proposal struct {
	Request
	// Format has what differs from the defaults.
	Format  format.Config
	Name    sqlname.Name
	Columns []relation.Definition
	// Primary lists the columns of the primary key, if there is one.
	Primary []string
	// Notes tell a person what to look at. They may quote the names of fields.
	Notes []string

	// entry has what the table's entry says besides its name and mode.
	entry            table.Spec
	isDMS            bool
	transactionTopic string
	// foreignFraming tells of a framing that cannot be read.
	foreignFraming string
	// nested is the path of some field inside another, as an example.
	nested []string
}

func (r Request) connect() (*kafka.Cluster, error) {
	config := source.Config{Brokers: r.Brokers, TopicPattern: r.TopicPattern, Auth: r.Auth, Properties: r.Properties}
	if r.Topic != "" {
		config.Topics = []string{r.Topic}
	}
	if err := config.Resolve("init"); err != nil {
		return nil, setting.Under(err, "kafka")
	}
	return kafka.Connect(&config)
}

// Sample reads up to count records, or more if some partition would else go unread: the oldest and the newest, since fields come and go.
func (r Request) Sample(ctx context.Context, count int) ([]record.Record, error) {
	cluster, err := r.connect()
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	_, partitions, err := cluster.Discover(ctx, "")
	if err != nil {
		return nil, err
	}
	if r.TopicPattern != "" {
		count = max(count, 4*len(partitions))
	} else if len(partitions) == 0 {
		names, _ := cluster.TopicNames() // Only for the suggestion.
		return nil, setting.Errorf("--topic", "Kafka at %s has no topic %s; correct the name%s",
			strings.Join(r.Brokers, ","), r.Topic, setting.Suggest(r.Topic, names))
	}
	logs, err := cluster.Bounds(ctx, partitions, true)
	if err != nil {
		return nil, err
	}
	oldest, err := cluster.Sample(ctx, logs, count/2, kafka.Oldest)
	if err != nil {
		return nil, err
	}
	rest := maps.Clone(logs)
	for _, rec := range oldest {
		partition := offsets.Partition{Topic: rec.Topic, Number: rec.Partition}
		rest[partition] = kafka.Bounds{Low: rec.Offset + 1, High: logs[partition].High}
	}
	newest, err := cluster.Sample(ctx, rest, count-len(oldest), kafka.Newest)
	return append(oldest, newest...), err
}

// Propose works out the format, the envelope and the columns from some records.
func (r Request) Propose(ctx context.Context, records []record.Record) (*Proposal, error) {
	if !slices.ContainsFunc(records, func(rec record.Record) bool { return rec.Value != nil }) {
		return nil, fmt.Errorf("topic %s has no values to learn from; produce some records, and try again", r.Topic)
	}
	p := &Proposal{Request: r, entry: table.Spec{Columns: map[string]string{}, Types: map[string]table.Reading{}}}
	found, samples, err := p.decode(ctx, records)
	if err != nil {
		return nil, err
	}
	designErr := p.design(samples)
	if err := errors.Join(p.name(), designErr); err != nil {
		return nil, err
	}
	p.chooseKeyFormat(found)
	return p, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (p *Proposal) name() (err error) {
	p.Group = cmp.Or(p.Group, p.Topic[:min(len(p.Topic), 200)])
	if p.Table != "" {
		p.Name, err = sqlname.ParseName(p.Table)
		return setting.Under(err, "--table")
	}
	name := p.Topic
	if p.Format.Envelope == format.Debezium || p.entry.DeleteWhen != "" {
		name = name[strings.LastIndex(name, ".")+1:] // server.schema.table
	}
	name = cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "_"), "_"), "records")
	p.Name = sqlname.Name{Table: name[:min(len(name), sqlname.MaxNameLength)]}
	return nil
}

func (p *Proposal) notef(text string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(text, args...))
}
