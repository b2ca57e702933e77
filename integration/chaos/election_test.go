//go:build long

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// The partitions, by what the election does to their logs.
const (
	overgrown int32 = iota // is cut back, and at once grows past the stored offset
	shortened              // is cut back, and grows past it only later
	intact
)

// An election is a topic with replicas on two brokers, of which the one that lags comes to lead.
type election struct {
	kafkaCluster
	t     *testing.T
	topic string
	// sent has each partition's count of records. They are numbered from 1, and no number is used again.
	sent [3]int
}

// TestChaosOfAnUncleanElection makes Kafka lose records that are stored, and give their offsets to others.
func TestChaosOfAnUncleanElection(t *testing.T) {
	e := &election{kafkaCluster: startKafka(t), t: t}
	e.topic = broker.NewTopic(t, e.direct, len(e.sent), "min.insync.replicas=1").Name
	e.await([]int32{0, 1}, func(ctx context.Context, partition int32) error {
		_, err := e.admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{e.topic: {partition: {0, 1}}})
		return err
	})

	type reader struct {
		*harness.Env
		config  string
		process *harness.Process
	}
	var readers []*reader
	for _, assignment := range []string{"direct", "group", "direct", "direct"} {
		r := &reader{Env: harness.On(t, postgres.New(t), e.relayed)}
		r.config = fmt.Sprintf(`{kafka: {topics: [%s], assignment: %s}, tables: [{name: log}]}`, e.topic, assignment)
		r.DB.Exec(`CREATE TABLE log (p int, n int)`)
		r.process, readers = r.Run(r.config), append(readers, r)
	}
	// The first two watch it happen.
	frozen, stopped := readers[2], readers[3]
	awaitRows := func(counts [3]int) {
		t.Helper()
		var want []string
		for _, count := range counts {
			want = append(want, fmt.Sprintf("%d|%[1]d|%[1]d", count))
		}
		for _, r := range readers {
			r.DB.Await(`SELECT count(*), count(DISTINCT n), max(n) FROM log GROUP BY p ORDER BY p`, want...)
		}
	}
	awaitHolds := func() {
		t.Helper()
		for _, r := range readers {
			r.DB.Await(`SELECT coalesce(hold_reason, 'none') FROM kafka_offsets ORDER BY partition`, "data_loss", "data_loss", "none")
		}
	}

	e.send(100, overgrown, shortened, intact)
	awaitRows(e.sent)
	e.nodes[1].Stop()
	e.await([]int32{0}, nil)
	e.send(50, overgrown, shortened)
	awaitRows(e.sent)
	held := e.sent
	frozen.process.Stop()
	stopped.process.Kill()

	e.nodes[0].Kill()
	must(t, e.nodes[1].Start())
	e.await([]int32{1}, func(ctx context.Context, partition int32) error {
		_, err := e.admin.ElectLeaders(ctx, kadm.ElectLiveReplica, kadm.TopicsSet{e.topic: {partition: {}}})
		return err
	})
	e.send(80, overgrown)
	e.send(20, shortened)
	frozen.process.Cont()
	stopped.process = stopped.Run(stopped.config)
	awaitHolds()

	e.send(60, overgrown, shortened, intact)
	held[intact] = e.sent[intact]
	awaitRows(held)
	awaitHolds()

	// Reading goes on from where the logs parted, so no record that has taken a lost one's offset is passed over.
	for _, r := range readers {
		for _, partition := range []int32{overgrown, shortened} {
			r.Command(r.config, "resolve", "--topic", e.topic, "--partition", strconv.Itoa(int(partition)), "--accept-loss", "--execute").ExpectExit(0)
		}
	}
	awaitRows(e.sent)
	fmt.Printf("\nan unclean election cut back 2 partitions: %d pipelines held both for data_loss, then stored each record once\n\n", len(readers))
}

// send uses a new producer, since a former one's sequence numbers may be lost too.
func (e *election) send(count int, partitions ...int32) {
	var records []broker.Record
	for _, p := range partitions {
		for range count {
			e.sent[p]++
			records = append(records, broker.Record{Partition: p, Value: fmt.Appendf(nil, `{"p":%d,"n":%d}`, p, e.sent[p])})
		}
	}
	client, err := broker.Connect(e.direct, nil)
	must(e.t, err)
	defer client.Close()
	must(e.t, client.Produce(e.topic, slices.Values(records)))
}

// await waits until every partition has a leader and just these replicas in sync. For one that has not it calls urge, if any.
func (e *election) await(inSync []int32, urge func(context.Context, int32) error) {
	e.t.Helper()
	harness.Await(e.t, func() error {
		ctx := e.t.Context()
		metadata, err := e.admin.Metadata(ctx, e.topic)
		for number := range int32(len(e.sent)) {
			p := metadata.Topics[e.topic].Partitions[number]
			if p.Leader >= 0 && slices.Equal(slices.Sorted(slices.Values(p.ISR)), inSync) {
				continue
			}
			err = errors.Join(err, fmt.Errorf("partition %d has the leader %d, and %v in sync", number, p.Leader, p.ISR))
			if urge != nil {
				err = errors.Join(err, urge(ctx, number))
			}
		}
		return err
	})
}
