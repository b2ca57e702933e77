package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/etl/source"
	"github.com/lockstep/lockstep/internal/kafka"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
)

// ErrDuplicates matches the error for a move that could apply records twice.
var ErrDuplicates = errors.New("records could be applied twice")

type MoveOptions struct {
	// AllowDuplicates lets records be read again where that repeats their effects.
	AllowDuplicates bool
	// Execute makes the moves. Without it they are only planned.
	Execute bool
}

// A MovePlan is what a change of the stored offsets does, or would do.
type MovePlan struct {
	Moves []Move `json:"moves"`
	// Notes are what the operator should know first.
	Notes    []string `json:"notes,omitempty"`
	Executed bool     `json:"executed"`
}

// A Move is one partition's part of a [MovePlan].
type Move struct {
	offsets.Partition
	// From is nil if the partition has no stored offset.
	From *int64 `json:"from"`
	To   int64  `json:"to"`
	// OtherLog is set if From is in another cluster, or in a former topic of this
	// name, and so says nothing about To.
	OtherLog bool `json:"other_log,omitempty"`
}

// Distance is the number of offsets that the move skips or, if negative, reads again.
func (m Move) Distance() int64 {
	if m.From == nil || m.OtherLog {
		return 0
	}
	return m.To - *m.From
}

// A PartitionFilter picks partitions by topic and by number. An empty list picks all.
type PartitionFilter struct {
	Topics     []string
	Partitions []int32
}

func (s PartitionFilter) has(partition offsets.Partition) bool {
	return (len(s.Topics) == 0 || slices.Contains(s.Topics, partition.Topic)) &&
		(len(s.Partitions) == 0 || slices.Contains(s.Partitions, partition.Number))
}

// check finds a topic or a number that picks none of partitions.
func (s PartitionFilter) check(partitions []offsets.Partition) error {
	const none = "%w: among the partitions that it covers and this configuration reads, %s %v picks none"
	for _, topic := range s.Topics {
		if !slices.ContainsFunc(partitions, PartitionFilter{[]string{topic}, s.Partitions}.has) {
			return fmt.Errorf(none, kafka.ErrPosition, "--topic", topic)
		}
	}
	for _, number := range s.Partitions {
		if !slices.ContainsFunc(partitions, PartitionFilter{s.Topics, []int32{number}}.has) {
			return fmt.Errorf(none, kafka.ErrPosition, "--partition", number)
		}
	}
	return nil
}

// SetOffsets moves the selected partitions to a position, whose offsets need not
// cover them all. It works under a running service, whose batches in flight it
// fences. A refusal comes with the plan that was refused, if it got that far.
func (a *Admin) SetOffsets(ctx context.Context, to source.Position, only PartitionFilter, options MoveOptions) (MovePlan, error) {
	return a.moveOffsets(ctx, options, func(m *mover) (nextOffsets, error) {
		covered := list.Filter(m.partitions, func(partition offsets.Partition) bool {
			_, covered := to.Offset(partition)
			return covered
		})
		next, err := m.Cluster.Locate(ctx, to, covered)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(next, func(partition offsets.Partition, _ int64) bool { return !only.has(partition) })
		m.why = "offsets set by " + session.InstanceName()
		return next, only.check(covered)
	})
}

// A mover is one change of the stored offsets.
type mover struct {
	operation
	MoveOptions
	topology kafka.Topology
	// partitions are those that the configuration reads.
	partitions []offsets.Partition
	stored     []offsets.State
	rows       map[offsets.Partition]*offsets.State
	// targets are the named tables, if the group has run before.
	targets []*relation.Target
	// goCode is set if the group runs Go code, of which this pipeline knows nothing.
	goCode bool

	// why goes into the history.
	why string
	// imported is set if the offsets say what another job has done.
	imported bool
	// unsure are the partitions whose next records may have been written already, for a reason that a note gives.
	unsure []offsets.Partition
	plan   MovePlan
}

// moveOffsets plans, and perhaps makes, a move to the offsets that find returns.
func (a *Admin) moveOffsets(ctx context.Context, options MoveOptions, find func(*mover) (nextOffsets, error)) (MovePlan, error) {
	s, err := a.open()
	if err != nil {
		return MovePlan{}, err
	}
	defer s.Close()
	m := &mover{operation: s, MoveOptions: options}
	var next nextOffsets
	if err = m.readState(ctx); err == nil {
		next, err = find(m)
	}
	if err == nil {
		err = m.move(ctx, next)
	}
	if errors.Is(err, kafka.ErrPosition) {
		err = session.WrongSetup(err)
	}
	return m.plan, err
}

func (m *mover) readState(ctx context.Context) (err error) {
	if m.stored, err = readStored(ctx, m.operation, m.Store.States); err != nil {
		return err
	}
	m.rows = list.By(m.stored, offsets.State.TopicPartition)
	if len(m.stored) > 0 {
		if m.targets, m.goCode, err = m.checkGroupIsOurs(ctx); err != nil {
			return err
		}
	}
	m.topology, m.partitions, err = m.Discover(ctx, m.stored)
	return err
}

// checkGroupIsOurs keeps a copied file from changing another pipeline's group.
// It returns the named tables, and whether the group runs Go code that this pipeline lacks.
func (s operation) checkGroupIsOurs(ctx context.Context) (targets []*relation.Target, lacksCode bool, err error) {
	targets, err = s.CheckTargets(ctx)
	if err != nil {
		return nil, false, err
	}
	ours := s.Identity(targets)
	if err := s.Store.CheckPipeline(ctx, ours); err != nil && !s.Adopt {
		return nil, false, session.WrongSetup(err)
	}
	stored, err := s.Store.Pipeline(ctx)
	return targets, stored.GoCode && !ours.GoCode, err
}

func (m *mover) move(ctx context.Context, next nextOffsets) error {
	if len(next) == 0 {
		return fmt.Errorf("%w: it has no partition that Kafka has and this configuration reads", kafka.ErrPosition)
	}
	positions, err := m.LocateInLog(ctx, m.topology, next.position(), slices.SortedFunc(maps.Keys(next), offsets.Partition.Compare))
	if err != nil {
		return err
	}
	if err := errors.Join(m.checkGoingBack(ctx, positions), m.findMirrored(ctx, positions)); err != nil {
		return err
	}
	// Asked twice: first so that a refusal creates nothing, then under the rows' locks.
	approve := func(states []offsets.State) error { return m.approve(positions, states) }
	if err := approve(m.stored); err != nil || !m.Execute {
		return err
	}
	if err := m.Migrate(ctx); err != nil {
		return session.WrongSetup(err)
	}
	if len(m.stored) > 0 {
		if err := m.AcceptGapsOfEmptyTables(ctx, m.targets, m.partitions); err != nil {
			return err
		}
	}
	if err := m.Store.Move(ctx, positions, m.why, approve); err != nil {
		return err
	}
	m.plan.Executed = true
	return nil
}

// approve plans the moves from states, and refuses those that lose or double records unasked.
func (m *mover) approve(positions []offsets.Position, states []offsets.State) error {
	rows := list.By(states, offsets.State.TopicPartition)
	m.plan.Moves = make([]Move, len(positions))
	planned := nextOffsets{}
	var reread, skipping []offsets.Partition
	addsRows := false
	for i, to := range positions {
		move := Move{Partition: to.Partition, To: to.Offset}
		row, exists := rows[to.Partition]
		if exists {
			move.From, move.OtherLog = &row.Offset, m.topology.CheckIdentity(row.Position) != nil
		}
		if move.Distance() < 0 {
			reread = append(reread, to.Partition)
		} else if m.imported && move.Distance() > 0 && row.Total() > 0 {
			skipping = append(skipping, to.Partition)
		}
		m.plan.Moves[i] = move
		planned[to.Partition] = to.Offset
		addsRows = addsRows || !exists
	}

	left := list.Filter(m.partitions, func(partition offsets.Partition) bool {
		_, moves := planned[partition]
		return rows[partition] == nil && !moves
	})
	if len(left) > 0 && (addsRows || m.imported) {
		for _, partition := range left {
			planned[partition] = source.EarliestOffset
		}
		return fmt.Errorf("%w: it has no offset for %s, which would start at the beginning unasked; "+
			"give each an offset, or -2 for earliest or -1 for latest, as in `lockstep offsets set --to '%s'`",
			kafka.ErrPosition, session.SomePartitions(left), planned.position())
	}
	if len(skipping) > 0 {
		return fmt.Errorf("group %s has already been reading %s, and the import would skip records that it has yet to read; "+
			"if the other job has written them, use `lockstep offsets set --to '%s'`",
			m.Group, session.SomePartitions(skipping), planned.position())
	}
	for _, partition := range slices.Concat(reread, m.unsure) {
		why := m.repeats(partition.Topic)
		if why == "" || m.AllowDuplicates {
			continue
		}
		if slices.Contains(reread, partition) {
			return fmt.Errorf("%w: some of %s would be read again, and %s; to fill or mend a table, use %s, which needs no move. "+
				"To repeat them all the same, add --allow-duplicates", ErrDuplicates, partition.Topic, why, session.RebuildCommand("TABLE"))
		}
		return fmt.Errorf("%w: the next records of %s may have been written already, as the plan says, and %s; "+
			"make sure that they were not, or accept that, and add --allow-duplicates", ErrDuplicates, partition, why)
	}
	return nil
}

// repeats says why reading a topic again could repeat its effects, or returns "".
func (m *mover) repeats(topic string) string {
	for _, spec := range m.Tables {
		if !spec.Mode.Idempotent() && session.TakesTopic(&spec, topic) {
			return fmt.Sprintf("%s is written in mode %s", spec.Name+spec.Allow, spec.Mode)
		}
	}
	if m.Hook != nil || m.goCode {
		return "the group runs Go code, which would see them again"
	}
	return ""
}
