package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/relay"
)

// someBrokers chooses between one broker and all. A fault that finds the one idle chooses again.
func (f *fault) someBrokers() []*broker.Server {
	return pick(f, f.nodes, []*broker.Server{pick(f, f.nodes...)})
}

func (f *fault) cutKafka(ctx context.Context) error {
	return daemon.Await(ctx, func(context.Context) error {
		err := errors.New("there is no connection to cut")
		for _, node := range f.someBrokers() {
			if node.Relay.Cut() > 0 {
				err = nil
			}
		}
		return err
	})
}

func (f *fault) stallKafka(ctx context.Context) error { return f.obstructKafka(ctx, relay.Stall) }

func (f *fault) slowKafka(ctx context.Context) error {
	return f.obstructKafka(ctx, 50*time.Millisecond)
}

func (f *fault) obstructKafka(ctx context.Context, delay time.Duration) error {
	return daemon.Await(ctx, func(ctx context.Context) error {
		var obstacles []*relay.Obstacle
		for _, node := range f.someBrokers() {
			obstacles = append(obstacles, node.Relay.Obstruct("", delay))
		}
		sleep(ctx, f.length)
		err := errors.New("nothing met it")
		for _, obstacle := range obstacles {
			obstacle.Remove()
			select {
			case <-obstacle.Struck:
				err = nil
			default:
			}
		}
		return err
	})
}

// describe returns one of the topic's partitions, if it has a leader.
func (f *fault) describe(ctx context.Context, number int32) (kadm.PartitionDetail, error) {
	metadata, err := f.admin.Metadata(ctx, f.topic.Name)
	partition, exists := metadata.Topics[f.topic.Name].Partitions[number]
	if err == nil && (!exists || partition.Leader < 0) {
		err = fmt.Errorf("partition %d has no leader", number)
	}
	return partition, err
}

// killBroker kills a partition's leader. That ends the fault, since Lockstep
// must go on with the other two: the broker stays down until it has.
func (f *fault) killBroker(ctx context.Context) error {
	number := f.random.Int32N(firstPartitions)
	var partition kadm.PartitionDetail
	if err := daemon.Await(ctx, func(ctx context.Context) (err error) {
		partition, err = f.describe(ctx, number)
		return err
	}); err != nil {
		return err
	}
	node := f.nodes[partition.Leader]
	node.Kill()
	f.repair = func(ctx context.Context) error {
		sleep(ctx, f.length)
		if err := f.awaitProgress(ctx); err != nil {
			return fmt.Errorf("progress did not resume while a broker was down: %w", err)
		}
		if err := node.Start(); err != nil {
			return err
		}
		return daemon.Await(ctx, f.inSync)
	}
	return nil
}

func (f *fault) inSync(ctx context.Context) error {
	metadata, err := f.admin.Metadata(ctx)
	metadata.Topics.EachPartition(func(p kadm.PartitionDetail) {
		if len(p.ISR) < len(f.nodes) {
			err = fmt.Errorf("%s/%d has only the replicas %v in sync", p.Topic, p.Partition, p.ISR)
		}
	})
	return err
}

// moveLeader makes another replica a partition's preferred one, and elects it.
func (f *fault) moveLeader(ctx context.Context) error {
	number, former := f.random.Int32N(f.partitions.Load()), int32(-1)
	return daemon.Await(ctx, func(ctx context.Context) error {
		partition, err := f.describe(ctx, number)
		if err != nil {
			return err
		}
		if former < 0 {
			former = partition.Leader
		}
		if partition.Leader != former {
			return nil
		}
		heirs := slices.DeleteFunc(slices.Clone(partition.ISR), func(id int32) bool { return id == former })
		if len(heirs) == 0 {
			return fmt.Errorf("partition %d has no other replica in sync", number)
		}
		replicas := slices.Clone(partition.Replicas)
		heir := slices.Index(replicas, pick(f, heirs...))
		replicas[0], replicas[heir] = replicas[heir], replicas[0]
		_, assigning := f.admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{f.topic.Name: {number: replicas}})
		_, electing := f.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{f.topic.Name: {number: {}}})
		return errors.Join(fmt.Errorf("broker %d still leads partition %d", former, number), assigning, electing)
	})
}

func (f *fault) addPartition(ctx context.Context) error {
	number := f.partitions.Load()
	if err := daemon.Await(ctx, func(ctx context.Context) error {
		_, missing := f.describe(ctx, number)
		if missing == nil {
			return nil
		}
		answers, err := f.admin.UpdatePartitions(ctx, int(number+1), f.topic.Name)
		return errors.Join(missing, err, answers.Error())
	}); err != nil {
		return err
	}
	f.partitions.Add(1)
	return nil
}
