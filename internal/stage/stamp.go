package stage

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/record"
)

// A Role is what a record is to the source's transactions.
type Role uint8

// The roles.
const (
	// Unreadable is a record that could not be decoded, and so may belong to any transaction.
	Unreadable Role = iota
	// Filler changes nothing. So does a tombstone here: it follows its delete, and a repeat of it cannot be told.
	Filler
	// Change belongs to a transaction, and Unbound is a change that names none.
	Change
	Unbound
	// Snapshot is a row of a whole snapshot, SnapshotEnd the last of those, and Incremental one that comes between transactions.
	Snapshot
	SnapshotEnd
	Incremental
	// Begin and End are the records of the transaction topic.
	Begin
	End
)

// A Stamp is what Debezium says of a record's place among the source's transactions.
type Stamp struct {
	Role Role
	// Transaction is the same in all records of one.
	Transaction string
	// Rank is that of an End. A Change has one that lies past the rank of every earlier transaction
	// if Ranked is set, and never past that of its own.
	Rank   Rank
	Ranked bool
	// Millis is the source's time.
	Millis int64

	// Table is the source's, with its schema. At is the change's place in the source's log.
	Table string
	At    uint64
	// Order counts the transaction's changes from 1, and TableOrder those of the table. An End has the last Order.
	Order, TableOrder int64
	// LeavesKey is set on the delete with which a change of key begins.
	LeavesKey bool
	// Keyless is set if any partition of its topic could have had it. SentMillis is then when Debezium made the
	// record, and Empties is set on the row with which a snapshot of the table begins.
	Keyless, Empties bool
	SentMillis       int64
	// Counts are an End's changes, by table.
	Counts []Count
}

// A Rank is a place in commit order. Only those of one Line compare: MySQL numbers each server's commits apart.
type Rank struct {
	Line   string `json:"line,omitempty"`
	Number uint64 `json:"number"`
}

// A Count is how many changes a transaction has made to a table.
type Count struct {
	Table   string
	Changes int64
}

var (
	errNoMarker = errors.New("it is on kafka.transaction_topic, and is neither the BEGIN nor the END of a transaction; " +
		"name the topic that Debezium writes with provide.transaction.metadata=true")
	errForeignID = errors.New("its transaction's id is not that of PostgreSQL, MySQL or MariaDB, " +
		"so nothing tells what Debezium sends again; take out kafka.transaction_topic")
)

// mapRecord maps the record in hand. Where there is a transaction topic, it leaves its stamp in s.stamp.
func (s *Stager) mapRecord(ctx context.Context) ([]relation.Row, error) {
	if s.TransactionTopic == "" {
		return s.Mapper.Map(ctx, &s.record, &s.tables)
	}
	s.stamp = Stamp{}
	switch {
	case s.record.Value == nil:
		s.stamp.Role = Filler
		return nil, nil
	case s.record.Topic == s.TransactionTopic:
		return nil, s.stampMarker(ctx)
	}
	rows, err := s.Mapper.Map(ctx, &s.record, &s.tables)
	if _, rejected := errors.AsType[*record.Reject](err); errors.Is(err, record.ErrPassing) && !rejected {
		return nil, err
	}
	envelope, undecoded := s.Mapper.Envelope()
	switch {
	case errors.Is(undecoded, record.ErrPassing):
		return nil, undecoded
	case undecoded == nil:
		err = cmp.Or(s.stampChange(envelope), err)
	}
	if err == nil && s.stamp.Role == Unreadable {
		s.stamp.Role = Filler
		if len(rows) > 0 && envelope.Kind != record.Null {
			s.stamp.Role = Unbound
		}
	}
	for i := range rows {
		s.stamp.LeavesKey = s.stamp.LeavesKey || rows[i].Op == relation.Delete && rows[i].Move != ""
	}
	return rows, err
}

func (s *Stager) stampMarker(ctx context.Context) error {
	marker, err := s.Mapper.Decode(ctx, &s.record)
	if _, rejected := errors.AsType[*record.Reject](err); err != nil && !rejected {
		return err
	}
	stamp := Stamp{Millis: integer(member(marker, "ts_ms")), Order: integer(member(marker, "event_count"))}
	switch member(marker, "status").Text {
	case "BEGIN":
		stamp.Role = Begin
	case "END":
		stamp.Role = End
	default:
		return errNoMarker
	}
	if stamp.Transaction, stamp.Rank = parseID(member(marker, "id").Text); stamp.Transaction == "" {
		return errForeignID
	}
	collections := member(marker, "data_collections").Items
	stamp.Counts = make([]Count, 0, len(collections))
	for i := range collections {
		// Logical messages are counted under a name that is no table's.
		name := member(&collections[i], "data_collection").Text
		if name != "LOGICAL_DECODING_MESSAGE" && !strings.Contains(name, "LogicalDecodingMessageId") {
			stamp.Counts = append(stamp.Counts, Count{name, integer(member(&collections[i], "event_count"))})
		}
	}
	s.stamp = stamp
	return nil
}

func (s *Stager) stampChange(envelope *record.Value) error {
	stamp, source, transaction := &s.stamp, member(envelope, "source"), member(envelope, "transaction")
	op := member(envelope, "op").Text
	if op == "" || op == "m" {
		return nil
	}
	stamp.Table, stamp.Millis = s.tableOf(source), integer(member(source, "ts_ms"))
	if stamp.Keyless = s.record.Key == nil; stamp.Keyless {
		stamp.SentMillis = integer(member(envelope, "ts_ms"))
		stamp.Empties = strings.HasPrefix(member(source, "snapshot").Text, "first")
	}
	if op == "r" {
		stamp.Role = cmp.Or(snapshotRoles[member(source, "snapshot").Text], Snapshot)
		return nil
	}
	if stamp.Role = Unbound; transaction.Kind != record.Object {
		return nil
	}
	if stamp.Transaction, stamp.Rank = parseID(member(transaction, "id").Text); stamp.Transaction == "" {
		return errForeignID
	}
	stamp.Role = Change
	stamp.Order, stamp.TableOrder = integer(member(transaction, "total_order")), integer(member(transaction, "data_collection_order"))
	if stamp.Rank.Line != "" {
		stamp.Ranked, stamp.At = true, uint64(integer(member(source, "pos")))<<24|uint64(integer(member(source, "row")))
		return nil
	}
	// PostgreSQL's change knows its own LSN and, in a sequence such as ["7","9"], that of the commit before. Its own commit follows both.
	before, _, found := strings.Cut(member(source, "sequence").Text, ",")
	commit, _ := strconv.ParseUint(strings.Trim(before, `[" `), 10, 64) // It is null at first.
	stamp.Ranked, stamp.At, stamp.Rank.Number = found, stamp.Rank.Number, max(stamp.Rank.Number, commit)+1
	return nil
}

var snapshotRoles = map[string]Role{"last": SnapshotEnd, "incremental": Incremental}

// tableOf names a change's table as an End does. Without a source, the topic's name ends in it.
func (s *Stager) tableOf(source *record.Value) string {
	schema, name := member(source, "schema").Text, member(source, "table").Text
	if schema == "" {
		schema = member(source, "db").Text
	}
	switch {
	case name == "":
		return s.record.Topic
	case schema == "":
		return name
	case s.table != schema+"."+name:
		s.table = schema + "." + name
	}
	return s.table
}

var binlogID = regexp.MustCompile(`^file=(.*)\.(\d+),pos=(\d+)$`)

// parseID returns what is the same in all of a transaction's ids, or "" for an unknown kind.
func parseID(id string) (transaction string, rank Rank) {
	number := func(text string) (uint64, bool) {
		n, err := strconv.ParseUint(text, 10, 64)
		return n, err == nil
	}
	if cut := strings.LastIndexAny(id, ":-"); cut > 0 {
		n, ranked := number(id[cut+1:])
		domain, _, _ := strings.Cut(id[:cut], "-")
		_, numbered := number(domain)
		switch {
		case !ranked:
		case id[cut] == '-' && numbered: // MariaDB's domain-server-number
			return id, Rank{domain, n}
		case id[cut] == ':' && numbered && domain == id[:cut]: // PostgreSQL's txid:lsn
			return domain, Rank{"", n}
		case id[cut] == ':': // MySQL's server:number
			return id, Rank{id[:cut], n}
		}
	}
	if parts := binlogID.FindStringSubmatch(id); parts != nil {
		file, _ := number(parts[2])
		position, _ := number(parts[3])
		return id, Rank{"file=" + parts[1], file<<40 | position}
	}
	return "", Rank{}
}

var absent record.Value

// member is [record.Value.Field] without the copies.
func member(object *record.Value, name string) *record.Value {
	for i := range object.Items {
		if object.Items[i].Name == name {
			return &object.Items[i]
		}
	}
	return &absent
}

func integer(v *record.Value) int64 {
	if v.Kind == record.Number {
		n, _ := strconv.ParseInt(v.Text, 10, 64) // Anything else counts as 0.
		return n
	}
	return v.Int
}
