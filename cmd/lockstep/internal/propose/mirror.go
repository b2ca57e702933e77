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

	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

// The expressions that give a mirror the schema and the name of its source table. A topic's
// name is also that of a tombstone, which after compaction may be all that is left of a delete.
const (
	nameFromTopic  = `replace_regex(topic, r".*\.(.+)\.(.+)", "\"$1\".\"$2\"")`
	nameFromSource = `[coalesce(source.schema, source.db), source.table].map(n, "\"" + n.replace("\"", "\"\"") + "\"").join(".")`
)

// A connector is what its changes tell of a Debezium connector.
type connector struct {
	// prefixes has each topic.prefix, and tables the topics that have changes.
	prefixes, tables map[string]bool
	// types has the names of the fields' types.
	types map[string]bool
	// renames is set if a topic's name does not end in that of its table.
	renames, schemaless, isPostgres, hasDefaults bool
}

// ProposeMirror works out one entry that mirrors every table of a Debezium connector.
func (r Request) ProposeMirror(ctx context.Context, records []record.Record) (*Proposal, error) {
	p := &Proposal{Request: r}
	found, formats, err := p.openFormats(records)
	if err != nil {
		return nil, err
	}
	c := &connector{prefixes: map[string]bool{}, tables: map[string]bool{}, types: map[string]bool{}}
	others := map[string]bool{}
	var keyed []record.Record
	for _, rec := range records {
		value, err := read(ctx, formats.Decoder(found.Value, format.ValuePart), &rec, rec.Value)
		_, unreadable := errors.AsType[*record.Reject](err)
		switch {
		case err != nil && !unreadable:
			return nil, fmt.Errorf("%w; check --registry", err)
		case value.Field("source").Field("connector").Text == "mongodb":
			return nil, errors.New("these are MongoDB's changes; docs/debezium.md, under MongoDB, has the settings that mirror them")
		case err == nil && slices.Contains([]string{"r", "c", "u", "d", "t"}, value.Field("op").Text) && isObject(value.Field("source")):
			c.learn(rec.Topic, value)
			keyed = append(keyed, rec)
		case rec.Value != nil:
			others[rec.Topic] = true
		}
	}
	if len(c.tables) == 0 {
		return nil, setting.Errorf("--topic-pattern", "no topic that it matches has changes in Debezium's envelope; "+
			"correct it, wait for the connector's snapshot, or use --topic for other records")
	}
	p.Format = format.Config{Value: found.Value, Envelope: format.Debezium}
	if found.Key = commonest(keyed, format.KeyPart); found.Key == format.Text {
		found.Key = found.Value // No table with a key has rows yet.
	}
	p.chooseKeyFormat(found)
	p.entry = table.Spec{NameFrom: nameFromTopic, Allow: ".+", Create: !c.schemaless, OnTruncate: table.TruncateRows}
	if c.renames {
		p.entry.NameFrom = nameFromSource
	}
	prefixes := slices.Sorted(maps.Keys(c.prefixes))
	p.Group = cmp.Or(p.Group, strings.Join(prefixes, "-"), "mirror")
	maps.DeleteFunc(others, func(topic string, _ bool) bool { return c.tables[topic] })
	if err := p.chooseTopics(ctx, prefixes, c.tables, others); err != nil {
		return nil, err
	}
	p.adviseConnector(c)
	return p, nil
}

func (c *connector) learn(topic string, envelope part) {
	source := envelope.Field("source")
	schema := cmp.Or(source.Field("schema").Text, source.Field("db").Text)
	c.tables[topic], c.prefixes[source.Field("name").Text] = true, true
	c.renames = c.renames || !strings.HasSuffix(topic, "."+schema+"."+source.Field("table").Text)
	c.isPostgres = c.isPostgres || source.Field("connector").Text == "postgresql"
	row := envelope.schema.Field("after")
	if row == nil {
		c.schemaless = true
		return
	}
	for _, field := range row.Fields {
		s := cmp.Or(field.Schema.Element, field.Schema)
		c.types[s.Name] = true
		c.hasDefaults = c.hasDefaults || s.Optional && s.Default != nil && s.Default.Kind != record.Absent
	}
}

// chooseTopics finds the transaction topic, and keeps the connector's other topics out of the pattern.
func (p *Proposal) chooseTopics(ctx context.Context, prefixes []string, tables, others map[string]bool) error {
	cluster, err := p.connect()
	if err != nil {
		return err
	}
	defer cluster.Close()
	all, err := cluster.TopicNames()
	if err != nil {
		return err
	}
	if len(prefixes) > 1 {
		return setting.Errorf("--topic-pattern", "it matches the topics of several connectors, %q; make a mirror for each", prefixes)
	}
	markers := prefixes[0] + ".transaction"
	var topology kafka.Topology
	if slices.Contains(all, markers) {
		if topology, err = cluster.Describe(ctx, []string{markers}); err != nil {
			return err
		}
	}
	switch topology.Topics[markers].Partitions {
	case 0:
		p.notef("There is no topic %s, so readers can see half of a transaction. "+
			"Create it with one partition, give the connector provide.transaction.metadata=true, and run init again.", markers)
	case 1:
		p.transactionTopic = markers
		delete(others, markers)
	default:
		p.notef("%s has several partitions, which lose the order of commits, so readers can see half of a transaction. "+
			"Make it again with one, and run init again.", markers)
	}

	given, narrow := regexp.MustCompile(`^(?:`+p.TopicPattern+`)$`), regexp.QuoteMeta(prefixes[0])+`\..+\..+`
	ofTables := regexp.MustCompile(`^` + narrow + `$`)
	fits := !slices.ContainsFunc(all, func(topic string) bool {
		if ofTables.MatchString(topic) {
			return others[topic] || !given.MatchString(topic)
		}
		return tables[topic]
	})
	switch {
	case fits && (given.MatchString(markers) || len(others) > 0):
		p.TopicPattern = narrow
	case len(others) > 0:
		return setting.Errorf("--topic-pattern", "it also matches %s, whose records are not a table's changes; narrow it",
			strings.Join(slices.Sorted(maps.Keys(others)), ", "))
	}
	return nil
}

// adviseConnector names the settings under which values never reach Kafka.
func (p *Proposal) adviseConnector(c *connector) {
	uses := func(prefixes ...string) bool {
		for name := range c.types {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				return true
			}
		}
		return false
	}
	for _, advice := range []struct {
		applies bool
		text    string
	}{
		{c.schemaless, "The records have no schemas, so the tables cannot be created from them. " +
			"Create them yourself, or give the connector value.converter.schemas.enable=true and take a new snapshot."},
		{uses("io.debezium.time.MicroDuration"), "Intervals lose their months and days. Give the connector interval.handling.mode=string."},
		{uses("org.apache.kafka.connect.data.Time"), "Times lose their microseconds. Remove the connector's time.precision.mode=connect."},
		{uses("io.debezium.time.Structured"), "Times come as objects, and go into jsonb. Remove the connector's time.precision.mode=structured."},
		{c.isPostgres && uses("io.debezium.data.VariableScaleDecimal", "org.apache.kafka.connect.data.Decimal"),
			"A numeric that is NaN or infinite becomes NULL. If you have such, give the connector decimal.handling.mode=string."},
		{c.hasDefaults || c.schemaless,
			"A NULL becomes its column's default, unless the connector has value.converter.replace.null.with.default=false."},
		{c.isPostgres, "A partitioned table goes stale, unless the connector has publish.via.partition.root=true, " +
			"and its partitions in table.exclude.list."},
		{true, "Truncates are not sent, unless the connector has skipped.operations=none."},
	} {
		if advice.applies {
			p.Notes = append(p.Notes, advice.text)
		}
	}
}
