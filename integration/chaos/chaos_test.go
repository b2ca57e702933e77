package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the faults")
	rate       = flag.Int("rate", 2000, "the most records produced a second; about a tenth are aborted")
	duration   = flag.Duration("duration", 0, "go on for at least this long")
	minFaults  = flag.Int("faults", 0, "go on for at least this many faults")
	minRecords = flag.Int64("records", 0, "go on for at least this many records")
	fsync      = flag.Bool("fsync", false, "run PostgreSQL with fsync, synchronous_commit and full_page_writes on")
)

var assignments = [2]string{"direct", "group"}

// A run deals faults to a cluster.
type run struct {
	*cluster
	random *rand.Rand
	began  time.Time
	lanes  [lanes]sync.Mutex
	report report
}

// TestChaos deals full decks until the flags are satisfied. Without any, it
// deals a short one in each mode of assignment.
func TestChaos(t *testing.T) {
	assignment := func(deck int) string { return assignments[(*seed+1+uint64(deck))%2] }
	c, ctx := newCluster(t, assignment(0))
	r := &run{cluster: c, random: rand.New(rand.NewPCG(*seed, 0))}
	stopLoad := r.load(*seed, *rate)
	must(t, r.awaitProgress(ctx))
	// A crash may take back records, but not the tables themselves.
	_, err := r.db.Exec(ctx, `CHECKPOINT`)
	must(t, err)
	r.began = time.Now()

	short := *duration == 0 && *minFaults == 0 && *minRecords == 0
	satisfied := func() bool {
		return !short && time.Since(r.began) >= *duration && len(r.report) >= *minFaults && r.history.Visible() >= *minRecords
	}
	proceed := func(err error) {
		if err = errors.Join(context.Cause(ctx), err); err != nil {
			t.Fatalf("seed %d: %v\n%s", *seed, err, r.report)
		}
	}
	for deck := 0; !satisfied() && (!short || deck < len(assignments)); deck++ {
		proceed(r.reassign(ctx, assignment(deck)))
		for cards := r.shuffle(short, deck); len(cards) > 0 && !satisfied(); {
			size := min(1+r.random.IntN(6), len(cards))
			proceed(r.wave(ctx, cards[:size]))
			cards = cards[size:]
		}
	}
	must(t, r.repairs.Wait()) // under load, since one of them waits for progress
	took := time.Since(r.began)

	must(t, stopLoad())
	r.drain()
	var synced string
	must(t, r.db.QueryRow(t.Context(), `SHOW fsync`).Scan(&synced))
	checking := time.Now()
	verdict := r.judge(r.db, r.snapshots...)
	t.Logf("the check took %.1f s", time.Since(checking).Seconds())
	fmt.Printf("\nseed %d: %d faults in %s (%.2f a second), %.0f records a second, fsync %s\n\n%s\n%s\n\n", *seed, len(r.report),
		took.Round(time.Second), float64(len(r.report))/took.Seconds(), float64(verdict.Rows)/took.Seconds(), synced, r.report, verdict)
	fmt.Println(r.verify(verdict))
	if len(verdict.Anomalies) > 0 {
		t.Error("the promise was broken")
	}
	if verdict.Letters == 0 || verdict.Aborted == 0 || len(r.snapshots) == 0 {
		t.Error("the run proves too little: it needs bad records, aborted ones and snapshots")
	}
}

// shuffle returns a deck. A short one has each kind once, and the second of
// them leaves out the rare kinds, which are slow.
func (r *run) shuffle(short bool, number int) (deck []*kind) {
	for i, k := range kinds {
		if !short {
			deck = append(deck, slices.Repeat([]*kind{&kinds[i]}, k.weight)...)
		} else if number == 0 || k.weight > 1 {
			deck = append(deck, &kinds[i])
		}
	}
	r.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

// reassign restarts the instances one by one in another mode, so that for a
// while both modes run together.
func (r *run) reassign(ctx context.Context, assignment string) error {
	for _, i := range r.instances {
		if i.assignment == assignment {
			continue
		}
		if err := i.stop(ctx); err != nil {
			return err
		}
		i.assignment = assignment
		if err := i.start(); err != nil {
			return err
		}
	}
	return r.awaitProgress(ctx)
}

// wave injects faults side by side, and waits until progress follows each.
func (r *run) wave(ctx context.Context, cards []*kind) error {
	victim := r.victim()
	recoveries := make([]recovery, len(cards))
	faults, ctx := errgroup.WithContext(ctx)
	for i, k := range cards {
		f := &fault{cluster: r.cluster, random: rand.New(rand.NewPCG(r.random.Uint64(), 0)), victim: victim}
		f.length = k.length + time.Duration(f.random.Float64()*float64(min(k.length, time.Second)))
		recoveries[i] = recovery{kind: k, assignment: victim.assignment, alone: len(cards) == 1}
		faults.Go(func() error {
			sleep(ctx, time.Duration(f.random.Int64N(int64(moment))))
			if err := f.strike(ctx, k, &r.lanes[k.lane]); err != nil {
				return fmt.Errorf("the fault %q failed: %w", k.name, err)
			}
			ended := time.Now()
			if err := r.awaitProgress(ctx); err != nil {
				return fmt.Errorf("progress did not resume after %q: %w", k.name, err)
			}
			recoveries[i].took = time.Since(ended)
			return nil
		})
	}
	began := time.Now()
	err := faults.Wait()
	r.t.Logf("%s, for %.1f s, %s, after %d faults and %d records: %v", began.Format("15:04:05.000"), time.Since(began).Seconds(),
		victim.assignment, len(r.report), r.history.Visible(), recoveries)
	if err == nil {
		r.report = append(r.report, recoveries...)
	}
	return err
}

// victim is mostly the instance that has been the busiest, since a standby has little to lose.
func (r *run) victim() *instance {
	var busiest *instance
	most := int64(-1)
	for _, i := range r.instances {
		if carried := i.relay.Carried(); carried > most {
			busiest, most = i, carried
		}
	}
	if draw := r.random.IntN(4 * len(r.instances)); draw < len(r.instances) {
		return r.instances[draw]
	}
	return busiest
}

// drain waits for a record that follows all the others, and stops the instances.
func (r *run) drain() {
	producer := r.newProducer(false)
	producer.Partitions = int(r.partitions.Load())
	must(r.t, r.awaitStored(r.t.Context(), r.send(producer, 0, false)))
	for _, i := range r.instances {
		must(r.t, i.stop(r.t.Context()))
	}
}
