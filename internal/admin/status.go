package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/engine/partition"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/letterstore"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

const (
	// statusTimeout is how long a server may take before the status does without it.
	statusTimeout = 5 * time.Second
	// refusedTimeout is the same for Kafka, once a broker has turned us away.
	refusedTimeout = 2 * time.Second
)

// A Status is where a group stands, across all of its instances.
type Status struct {
	Group string `json:"group"`
	// Partitions are those that have a row or that the configuration reads, in order.
	Partitions []PartitionReport `json:"partitions"`
	// Instances are the running processes, the newest first.
	Instances []offsetstore.Instance `json:"instances"`
	// Transactions is nil without a transaction topic.
	Transactions *Transactions `json:"transactions,omitempty"`
	// Gaps are the records that some tables have missed.
	Gaps []offsets.Gap `json:"gaps"`
	// Differences tell of the columns in which a mirror is known to differ from its source.
	Differences []string `json:"differences,omitempty"`
	// DeadLetters counts the stored dead letters by their code.
	DeadLetters map[string]int64 `json:"dead_letters"`
	// LetterCauses say where the latest of them were refused.
	LetterCauses []letterstore.Cause `json:"dead_letter_causes,omitempty"`
	// Unmatched says why there is nothing to read, if the pattern matches no topic.
	Unmatched string `json:"unmatched,omitempty"`
	// DatabaseError and KafkaError say why that server's part is missing.
	DatabaseError string `json:"database_error,omitempty"`
	KafkaError    string `json:"kafka_error,omitempty"`
}

// A PartitionReport is one partition of a [Status]. What is not known is nil.
type PartitionReport struct {
	offsets.Partition
	// Offset is the next one to read.
	Offset *int64 `json:"offset"`
	// End is the offset after the log's last record, and Lag its distance from Offset.
	End *int64 `json:"end"`
	Lag *int64 `json:"lag"`
	// Owner names the running instance that has the partition, or is "".
	Owner string `json:"owner"`
	offsets.Counts
	// RecordTime is the Kafka timestamp of the last record.
	RecordTime *time.Time      `json:"record_time"`
	Hold       *partition.Hold `json:"hold"`
	Paused     bool            `json:"paused,omitempty"`
}

// Status asks Postgres and Kafka where the group stands, whether or not it is
// running. If a server fails to answer within a few seconds, the status has
// what the other knows, and the error says what is missing.
func (a *Admin) Status(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	measured := make(chan logs, 1)
	go a.measureLogs(ctx, measured)

	status, err := Console{a}.StoredStatus(ctx)
	if err != nil {
		status.DatabaseError = err.Error()
	}
	found := <-measured
	if found.err != nil {
		status.KafkaError = found.err.Error()
	} else {
		status.Unmatched = a.pipeline.Unmatched(len(found.bounds))
	}
	status.addLogs(found.bounds)
	return status, errors.Join(err, found.err)
}

// StoredStatus is the part of [Admin.Status] that the database has: all but
// the ends of the logs, and so the lag.
func (a Console) StoredStatus(ctx context.Context) (Status, error) {
	s := a.openStore()
	defer s.Close()
	status := Status{
		Group: a.pipeline.Group, Partitions: []PartitionReport{}, Instances: []offsetstore.Instance{}, DeadLetters: map[string]int64{},
		Gaps: []offsets.Gap{},
	}
	if err := s.Ping(ctx); err != nil {
		return status, err
	}
	err := s.readStatus(ctx, &status)
	return status, s.unreadable(err)
}

func (s operation) readStatus(ctx context.Context, status *Status) error {
	states, err := s.Store.States(ctx)
	if err != nil {
		return err
	}
	newest, err := s.Store.Newest(ctx)
	if err != nil {
		return err
	}
	for _, state := range states {
		report := PartitionReport{
			Partition: state.Partition, Offset: &state.Offset, Owner: state.Instance, Counts: state.Counts, RecordTime: state.RecordTime,
			Paused: state.Paused,
		}
		if state.HoldReason != "" && state.HeldSince != nil {
			report.Hold = &partition.Hold{Reason: state.HoldReason, Detail: state.HoldDetail, Since: *state.HeldSince}
		}
		// A standby owns no row to store its hold in.
		if cause := newest.Hold(); cause != nil && state.Instance == "" && s.Kafka.Wants(state.Topic, state.Number) {
			report.Hold = &partition.Hold{Reason: string(cause.Reason), Detail: cause.Error(), Since: newest.RenewedAt}
		}
		status.Partitions = append(status.Partitions, report)
	}
	if status.Instances, err = s.Store.Instances(ctx); err != nil {
		return err
	}
	if status.Transactions, err = s.transactions(ctx); err != nil {
		return err
	}
	if status.Gaps, err = s.Gaps(ctx); err != nil {
		return err
	}
	if status.Differences, err = catalog.New(s.Store, s.Tables).Differences(ctx); err != nil {
		return err
	}
	counts, err := letterstore.New(s.Store).Counts(ctx, deadletter.Filter{})
	for _, letters := range counts {
		status.DeadLetters[letters.Code] = letters.Count
	}
	if len(counts) > 0 && err == nil {
		status.LetterCauses, err = letterstore.New(s.Store).Causes(ctx, slices.Collect(maps.Keys(status.DeadLetters)))
	}
	return err
}

// logs are the bounds of the partitions that answered, and why any did not.
type logs struct {
	bounds map[offsets.Partition]kafka.Bounds
	err    error
}

// measureLogs answers before it closes its client, which is slow.
func (a *Admin) measureLogs(ctx context.Context, answer chan<- logs) {
	cluster, err := kafka.Connect(a.pipeline.Kafka)
	if err != nil {
		answer <- logs{err: err}
		return
	}
	defer cluster.Close()
	briefly, cancel := context.WithTimeout(ctx, refusedTimeout)
	defer cancel()
	_, partitions, err := cluster.Discover(briefly, a.pipeline.RelayTopic)
	if err != nil && !cluster.Troubled() {
		_, partitions, err = cluster.Discover(ctx, a.pipeline.RelayTopic)
	}
	var bounds map[offsets.Partition]kafka.Bounds
	if err == nil {
		bounds, err = cluster.Bounds(ctx, partitions, false)
	}
	answer <- logs{bounds, err}
}

func (s *Status) addLogs(bounds map[offsets.Partition]kafka.Bounds) {
	for i := range s.Partitions {
		report := &s.Partitions[i]
		if log, known := bounds[report.Partition]; known {
			report.End, report.Lag = &log.High, new(max(0, log.High-*report.Offset))
			delete(bounds, report.Partition)
		}
	}
	for partition, log := range bounds {
		s.Partitions = append(s.Partitions, PartitionReport{Partition: partition, End: &log.High})
	}
	slices.SortFunc(s.Partitions, func(a, b PartitionReport) int { return a.Compare(b.Partition) })
}
