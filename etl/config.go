package etl

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/rollup"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/transform"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/table"
)

// Config describes a pipeline. It needs Group, Kafka and Tables; the zero value
// of everything else is the default. Its fields are the keys of the
// configuration file.
type Config struct {
	// Group names the pipeline: it is consumer_group in kafka_offsets.
	Group string `yaml:"group"`
	// Kafka says what to read.
	Kafka Kafka `yaml:"kafka"`
	// Postgres says where Lockstep keeps its own tables.
	Postgres Postgres `yaml:"postgres"`
	// Format says how keys and values are decoded.
	Format Format `yaml:"format"`
	// Batch bounds the transactions.
	Batch Batch `yaml:"batch"`
	// Workers is how many transactions run side by side, each over its own
	// partitions. The default, auto, is one a core, up to 4.
	Workers Workers `yaml:"workers"`
	// Errors says what becomes of bad records.
	Errors Errors `yaml:"errors"`
	// Tables are where records go. A record feeds every entry that matches, in this order.
	Tables []Table `yaml:"tables"`
	// Rollups are tables that each equal a GROUP BY over one of those, at every commit.
	Rollups []Rollup `yaml:"rollups"`

	// Handler, if set, gets each record as a type of the program's: see [Typed].
	Handler Handler `yaml:"-"`
	// Transform, if set, sees each record before the mapping, with no type, and may replace it.
	Transform Transform `yaml:"-"`
	// Hook, if set, runs in each transaction. With a Hook, Tables may be empty.
	Hook Hook `yaml:"-"`
	// Until, if set, makes Run return once every partition's stored offset is there.
	Until Position `yaml:"-"`
	// Adopt lets this pipeline take over a group that has written to other tables.
	Adopt bool `yaml:"-"`
	// Logger gets the log, which never quotes a record. The default is slog.Default().
	Logger *slog.Logger `yaml:"-"`
	// Metrics, if set, has the pipeline's metrics while it runs.
	Metrics prometheus.Registerer `yaml:"-"`
}

// The parts of a configuration that other packages own.
type (
	// Kafka says what to read, and from where: see [source.Config].
	Kafka = source.Config
	// Position is a place in every partition: [source.Earliest], [source.Latest],
	// [source.At] a time, or [source.Offsets].
	Position = source.Position
	// Format says how keys and values are decoded: see [format.Config].
	Format = format.Config
	// Table is one entry of [Config.Tables]: see [table.Spec].
	Table = table.Spec
	// Rollup is one entry of [Config.Rollups]: see [table.Rollup].
	Rollup = table.Rollup
	// Transform is a func(context.Context, *Message) error that sees each record
	// before the mapping, and may replace it: see [transform.Func].
	Transform = transform.Func
	// Message is a record on its way through a [Transform]: see [transform.Message].
	Message = transform.Message
	// Hook is a func(context.Context, Tx, []record.Record) error that runs inside
	// each transaction: see [txsink.Hook].
	Hook = txsink.Hook
	// Tx is the pgx.Tx that a hook is lent, and that only Lockstep ends: see [txsink.Tx].
	Tx = txsink.Tx
)

// Postgres says how to reach the database, and where Lockstep's own tables are.
type Postgres struct {
	// URL is a postgres:// URL, or libpq's keyword form. Only [Postgres.Connect] reads it.
	URL string `yaml:"url"`
	// PasswordFile holds the password, and is read again for each connection.
	PasswordFile string `yaml:"password_file" path:"true"`
	// Auth, if it is aws_iam, signs in to RDS with the credentials that AWS's SDK
	// finds, in place of a password. It needs a pool from [Postgres.Connect].
	Auth source.Auth `yaml:"auth"`
	// Schema is where Lockstep's own tables live. The default is public.
	Schema string `yaml:"schema"`
	// Migrate creates and upgrades them at start, which is the default. If it is
	// false, their version is only checked.
	Migrate *bool `yaml:"migrate"`
	// SessionReplicationRole is origin (the default) or replica, under which Lockstep's
	// writes fire no triggers and no foreign keys, as in logical replication.
	SessionReplicationRole ReplicationRole `yaml:"session_replication_role"`
}

// ReplicationRole says whether triggers and foreign keys fire.
type ReplicationRole string

// The choices for [Postgres.SessionReplicationRole].
const (
	RoleOrigin  ReplicationRole = "origin"
	RoleReplica ReplicationRole = "replica"
)

// Batch bounds the transactions. Within these bounds they follow the load.
type Batch struct {
	// Interval is the least time between the starts of two transactions of a
	// worker, unless a batch is full. The default is 5ms.
	Interval *time.Duration `yaml:"interval"`
	// MaxRecords is the most records in a batch. The default is 50000.
	MaxRecords int `yaml:"max_records"`
	// MaxBytes is the most memory that a batch's records and rows take. The default is 16MiB,
	// or half of that in a program without GOMEMLIMIT, whose heap grows to twice what it holds.
	MaxBytes Bytes `yaml:"max_bytes"`
}

// Errors says what becomes of records that cannot be written.
type Errors struct {
	txsink.Policy `yaml:",inline"`
	// OnUnmatched is skip (the default) or reject, for a record that no table takes.
	OnUnmatched table.Action `yaml:"on_unmatched"`
	// Topic, if set, also gets each dead letter, relayed from their table.
	Topic string `yaml:"topic"`
	// Store is what a dead letter keeps: record, the raw bytes; or redacted, nothing that an
	// entry excludes, masks or hashes. The default, auto, is redacted if any entry does.
	Store Store `yaml:"store"`
}

// Store says what a dead letter keeps of its record.
type Store string

// The choices for [Errors.Store].
const (
	StoreAuto     Store = "auto"
	StoreRecord   Store = "record"
	StoreRedacted Store = "redacted"
)

// Bytes is a size in bytes.
type Bytes int

// UnmarshalText reads a size such as 16MiB.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	*b = Bytes(min(size, maxBatchBytes+1))
	if err != nil || strings.Contains(string(text), ",") {
		return errors.New("a size is a number and a unit, such as 16MiB")
	}
	return nil
}

// Workers is a number of workers, or 0 for auto.
type Workers int

// UnmarshalText reads auto or a number.
func (w *Workers) UnmarshalText(text []byte) error {
	count, err := strconv.Atoi(string(text))
	*w = Workers(count)
	if string(text) != "auto" && (err != nil || count < 1) {
		return errors.New("must be auto, or a number from 1")
	}
	return nil
}

const (
	maxGroupLength    = 200
	maxWorkers        = 256
	defaultBatchBytes = 16 << 20
	// maxBatchBytes keeps a statement's parameters inside the protocol's limit.
	maxBatchBytes = 512 << 20
)

// resolve fills in the defaults, and reports every fault.
func (c *Config) resolve() error {
	if c.Logger == nil {
		c.Logger = slog.Default()
	}
	faults := []error{
		c.checkGroup(),
		setting.Under(errors.Join(c.Kafka.Resolve(c.Group), kafka.CheckProperties(&c.Kafka)), "kafka"),
		setting.Under(c.Postgres.resolve(), "postgres"),
		setting.Under(c.Format.Resolve(), "format"),
		setting.Under(c.Batch.resolve(), "batch"),
		setting.Positive("workers", &c.Workers, autoWorkers()),
	}
	if c.Handler != nil {
		faults = append(faults, c.Handler.install(c))
	}
	if c.Workers > maxWorkers {
		faults = append(faults, setting.Errorf("workers", "can be at most %d; for more, run more instances under assignment: group", maxWorkers))
	}

	// A mirror with a hole is wrong.
	mode, onBadRecord := table.Insert, txsink.DeadLetter
	if c.Format.Envelope == format.Debezium {
		mode, onBadRecord = table.Upsert, table.Hold
	}
	if c.Kafka.TransactionTopic != "" && c.Format.Envelope != format.Debezium {
		faults = append(faults,
			setting.Errorf("kafka.transaction_topic", "needs format.envelope: debezium, where each change names its transaction"))
	}
	faults = append(faults,
		setting.Under(c.Errors.Resolve(onBadRecord), "errors"),
		setting.Choose("errors.store", &c.Errors.Store, StoreAuto, StoreRecord, StoreRedacted),
		setting.Choose("errors.on_unmatched", &c.Errors.OnUnmatched, table.Skip, table.Reject))
	if slices.Contains(c.Kafka.Named(), c.Errors.Topic) {
		faults = append(faults, setting.Errorf("errors.topic", "is also read, so each dead letter would come round again; name another topic"))
	}
	if len(c.Tables) == 0 && c.Hook == nil {
		faults = append(faults, setting.Errorf("tables", "is required: a list of where records go, such as [{name: orders}]"))
	}
	c.Tables = slices.Clone(c.Tables)
	for i := range c.Tables {
		faults = append(faults, setting.Under(errors.Join(c.Tables[i].Resolve(mode), c.checkTopics(&c.Tables[i])), "tables", strconv.Itoa(i)))
	}
	_, err := rollup.Parse(c.Rollups)
	return errors.Join(append(faults, err)...)
}

// BatchMemory returns the most bytes that the batches take: two for each worker.
func (c Config) BatchMemory() int64 {
	return 2 * int64(cmp.Or(c.Workers, autoWorkers())) * int64(cmp.Or(c.Batch.MaxBytes, defaultBatchBytes))
}

func autoBatchBytes() Bytes {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		return defaultBatchBytes / 2
	}
	return defaultBatchBytes
}

func autoWorkers() Workers { return Workers(min(runtime.GOMAXPROCS(0), 4)) }

func (c *Config) checkGroup() error {
	switch {
	case c.Group == "":
		return setting.Errorf("group", "is required: the name under which this pipeline's offsets are kept")
	case len(c.Group) > maxGroupLength || strings.ContainsFunc(c.Group, func(r rune) bool { return !strconv.IsPrint(r) }):
		return setting.Errorf("group", "must be printable text of at most %d bytes", maxGroupLength)
	}
	return nil
}

// checkTopics finds a topic that an entry would wait for in vain, while its records were skipped.
func (c *Config) checkTopics(spec *Table) error {
	for i, topic := range spec.Topics {
		if named := c.Kafka.Named(); !slices.Contains(named, topic) && !c.Kafka.Wants(topic, 0) {
			return setting.Errorf("topics."+strconv.Itoa(i), "%q is not among the topics that are read%s", topic, setting.Suggest(topic, named))
		}
	}
	return nil
}

func (p *Postgres) resolve() (err error) {
	if p.Migrate == nil {
		p.Migrate = new(true)
	}
	if p.Schema == "" {
		p.Schema = "public"
	}
	p.Schema, err = sqlname.ParseIdentifier(p.Schema)
	return errors.Join(setting.Under(err, "schema"),
		setting.Choose("session_replication_role", &p.SessionReplicationRole, RoleOrigin, RoleReplica))
}

func (b *Batch) resolve() error {
	if b.Interval == nil {
		b.Interval = new(5 * time.Millisecond)
	}
	faults := []error{
		setting.Positive("interval", b.Interval, 0),
		setting.Positive("max_records", &b.MaxRecords, 50000),
		setting.Positive("max_bytes", &b.MaxBytes, autoBatchBytes()),
	}
	if b.MaxBytes > maxBatchBytes {
		faults = append(faults, setting.Errorf("max_bytes", "can be at most 512MiB"))
	}
	return errors.Join(faults...)
}
