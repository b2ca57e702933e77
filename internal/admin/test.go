package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/catalog"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/migrations"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

// A Test is some records, and what must come of them.
type Test struct {
	// Setup is SQL that runs first.
	Setup string
	// Records have their topics. Their offsets count from 0 in each partition.
	Records []record.Record
	Expect  []Expectation
	// DeadLetters are their codes, in order.
	DeadLetters []string
	// Hold is the reason for which a partition must hold, or "".
	Hold string
}

// TestTopic returns the topic of a test's record, which may leave it out if the pipeline reads only one.
func (a Console) TestTopic(topic string, partition int32) (string, error) {
	source := a.pipeline.Kafka
	named := slices.DeleteFunc(slices.Clone(source.Named()), func(name string) bool { return name == source.TransactionTopic })
	switch {
	case topic == "" && (len(named) != 1 || source.TopicPattern != ""):
		return "", errors.New("is required, since the configuration may read several topics")
	case topic == "":
		topic = named[0]
	}
	if !source.Wants(topic, partition) {
		return "", fmt.Errorf("the configuration does not read partition %d of %s%s", partition, topic, setting.Suggest(topic, named))
	}
	return topic, nil
}

// Test stages and commits a test's records one by one, into tables that begin empty, and undoes it all. It needs no Kafka.
// Each failure is a [setting.Error], whose path leads to its part of the test. An error says that the test could not be run.
func (a Console) Test(ctx context.Context, test Test) (failures []error, err error) {
	if err := a.Ping(ctx); err != nil {
		return nil, err
	}
	sandbox, err := pg.OpenSandbox(ctx, a.pipeline.Pool)
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = sandbox.Rollback(ctx) // If it fails, the connection is closed, which does the same.
	}()
	live := a.openStore()
	defer live.Close()
	live.Store.Pool = sandbox
	if err := live.emptyTables(ctx); err != nil {
		return nil, err
	}

	pipeline := *a.pipeline
	if pipeline.Schema, err = migrations.Temporary(ctx, sandbox); err != nil {
		return nil, err
	}
	pipeline.Logger = slog.New(slog.DiscardHandler) // Its news would be of tables that are not kept.
	t := &tester{operation: operation{pipeline.OpenStore()}, test: test, stopped: map[offsets.Partition]bool{}}
	defer t.Close()
	t.Store.Pool = sandbox
	if err := live.keepCreated(ctx, t.Store); err != nil {
		return nil, err
	}
	if err := t.OpenFormats(); err != nil {
		return nil, err
	}
	err = t.run(ctx)
	return t.failures, err
}

// A tester is one run of a test.
type tester struct {
	operation
	test Test

	tables  *catalog.Catalog
	stager  *stage.Stager
	writer  *txsink.Writer
	cursors map[offsets.Partition]txsink.Cursor
	// stopped are the partitions that are held.
	stopped map[offsets.Partition]bool
	// letters and holds are what has come of the records, with the causes.
	letters, holds []mishap
	failures       []error
}

// A mishap is a dead letter or a hold.
type mishap struct {
	record     int
	code, what string
}

func (t *tester) failf(path, format string, args ...any) {
	t.failures = append(t.failures, setting.Errorf(path, format, args...))
}

func (t *tester) run(ctx context.Context) error {
	if err := t.setUp(ctx); err != nil {
		return t.blameSQL("setup", err)
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	for i, rec := range t.test.Records {
		if err := t.write(ctx, i, rec); err != nil {
			return err
		}
	}
	t.judgeMishaps()
	for i, expectation := range t.test.Expect {
		at := "expect." + strconv.Itoa(i)
		difference, err := t.compareRows(ctx, expectation)
		if err := t.blameSQL(at+".query", err); err != nil {
			return err
		}
		if difference != "" {
			t.failf(at+".rows", "%s", difference)
		}
	}
	return nil
}

// blameSQL makes a failure of Postgres's refusal of the test's own SQL, and returns any other error.
func (t *tester) blameSQL(path string, err error) error {
	if pg.Code(err) == "" || pg.Passing(err) {
		return err
	}
	t.failf(path, "%v", err)
	return nil
}

// setUp runs the test's SQL inside a function, where Postgres lets nothing end the transaction.
func (t *tester) setUp(ctx context.Context) error {
	return pgx.BeginTxFunc(ctx, t.Store.Pool, pgx.TxOptions{}, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SELECT set_config('lockstep.setup', $1, true), set_config('TimeZone', 'UTC', true)`, t.test.Setup)
		if err == nil {
			_, err = tx.Exec(ctx, `DO $$ BEGIN EXECUTE current_setting('lockstep.setup'); END $$`)
		}
		return err
	})
}

// start does what a run does before it reads, as a new group. So the roll-ups are filled from what the setup has left.
func (t *tester) start(ctx context.Context) error {
	targets, err := t.CheckTargets(ctx)
	if err == nil {
		_, err = t.CheckRollups(ctx, targets)
	}
	if err == nil {
		err = t.Store.SetPipeline(ctx, t.Identity(targets), map[string]offsetstore.Origin{})
	}
	if err == nil {
		err = t.DeclareRollups(ctx)
	}
	switch {
	case err == nil:
		return t.claim(ctx)
	case session.Passing(err):
		return err
	}
	return session.WrongSetup(err)
}

// claim takes the partitions that the records are in.
func (t *tester) claim(ctx context.Context) error {
	var beginning []offsets.Position
	counts := map[string]int32{}
	for _, rec := range t.test.Records {
		counts[rec.Topic] = max(counts[rec.Topic], rec.Partition+1)
		if at := (offsets.Position{Partition: partitionOf(rec)}); !slices.Contains(beginning, at) {
			beginning = append(beginning, at)
		}
	}
	t.tables, t.writer = catalog.New(t.Store, t.Tables), t.Sink.NewWriter()
	t.stager = t.NewStager(t.tables)
	t.stager.Partitions = func(_ context.Context, topic string) (int32, error) { return counts[topic], nil }

	if err := t.Store.Seed(ctx, beginning, func(pgx.Tx) ([]offsets.Position, error) { return beginning, nil }); err != nil {
		return err
	}
	requests := list.Map(beginning, func(at offsets.Position) offsetstore.Request { return offsetstore.Request{Partition: at.Partition} })
	claims, err := t.Store.Claim(ctx, t.Sink.Owner, requests)
	t.cursors = map[offsets.Partition]txsink.Cursor{}
	for _, claim := range claims {
		t.cursors[claim.Partition] = txsink.Cursor{}.At(claim)
	}
	return err
}

// write stages and commits record i, unless its partition is held.
func (t *tester) write(ctx context.Context, i int, rec record.Record) error {
	partition := partitionOf(rec)
	if t.stopped[partition] {
		return nil
	}
	rec.Offset, rec.LeaderEpoch = t.cursors[partition].Offset, offsets.NoEpoch
	for {
		chunk := t.stager.StageOne(ctx, &rec)
		report := t.writer.Commit(ctx, txsink.Batch{Chunks: []*stage.Chunk{chunk}, Cursors: t.cursors}, func() error { return nil })
		outcome := report.Outcomes[partition]
		t.cursors[partition] = outcome.Cursor
		if errors.Is(outcome.Err, txsink.ErrStale) {
			t.tables.Forget()
			continue
		}
		cause, held := errors.AsType[*hold.Error](outcome.Err)
		switch {
		case held:
			t.stopped[partition] = true
			t.holds = append(t.holds, mishap{i, string(cause.Reason), t.explain(ctx, chunk, withoutPlace(cause))})
		case outcome.Err != nil:
			return outcome.Err
		case len(report.Rejects) > 0:
			t.letters = append(t.letters, mishap{i, report.Rejects[0], t.explain(ctx, chunk, errors.New("it is bad"))})
		}
		return nil
	}
}

// explain tries a record again for the whole reason, which a hold and a redacted dead letter leave out.
func (t *tester) explain(ctx context.Context, chunk *stage.Chunk, otherwise error) string {
	if chunk.Err == nil {
		if _, err := t.writer.Try(ctx, chunk); asReject(err) != nil {
			return asReject(err).Detail
		}
	}
	return otherwise.Error()
}

func (t *tester) judgeMishaps() {
	for _, held := range t.holds {
		if held.code != t.test.Hold {
			t.failf("records."+strconv.Itoa(held.record), "holds its partition for %s: %s", held.code, held.what)
		}
	}
	if t.test.Hold != "" && len(t.holds) == 0 {
		t.failf("hold", "no partition is held")
	}
	codes := list.Map(t.letters, func(letter mishap) string { return letter.code })
	if slices.Equal(codes, t.test.DeadLetters) {
		return
	}
	lines := []string{fmt.Sprintf("want [%s], got [%s]", strings.Join(t.test.DeadLetters, ", "), strings.Join(codes, ", "))}
	for _, letter := range t.letters {
		lines = append(lines, fmt.Sprintf("records[%d] is %s: %s", letter.record, letter.code, letter.what))
	}
	t.failf("dead_letters", "%s", strings.Join(lines, "\n"))
}
