package examples

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/integration/harness/broker"
)

const (
	ledgerRecords    = 30_000
	ledgerPartitions = 4
	ledgerKills      = 10
)

func TestLedgerBalancesThroughKills(t *testing.T) {
	t.Parallel()
	e := setUp(t, "ledger", ledgerPartitions)
	records, distinct := randomTransfers()
	// Small batches, so that a kill meets a backlog that is partly written.
	config := e.read("lockstep.yaml") + "workers: 2\nbatch: {max_records: 250}\n"

	ctx, stopAudit := context.WithCancel(t.Context())
	defer stopAudit()
	var auditor errgroup.Group
	auditor.Go(func() error { return audit(ctx, e.DB.Pool) })
	sent := 0
	for wave := range slices.Chunk(records, ledgerRecords/ledgerKills) {
		e.topic.Produce(wave...)
		lockstep := e.Run(config)
		e.DB.Await(fmt.Sprintf(`SELECT sum("offset") > %d FROM kafka_offsets`, sent+len(wave)/4), "t")
		lockstep.Kill()
		sent += len(wave)
	}
	e.Drain(config)
	stopAudit()
	if err := auditor.Wait(); err != nil {
		t.Error(err)
	}

	e.DB.Expect(`SELECT account, balance FROM balances ORDER BY 1`, e.DB.Rows(`
		SELECT account, sum(change) FROM transfers, LATERAL (VALUES (payer, -amount), (payee, amount)) AS leg (account, change)
		GROUP BY 1 ORDER BY 1`)...)
	e.DB.Expect(`SELECT count(*), max(id) FROM (
		SELECT id FROM transfers UNION SELECT (convert_from(value, 'UTF8')::json->>'id')::bigint FROM kafka_dead_letters) seen`,
		fmt.Sprintf("%d|%[1]d", distinct))
	stored, refused := e.DB.Int(`SELECT count(*) FROM transfers`), e.DB.Int(`SELECT count(*) FROM kafka_dead_letters`)
	repeats := ledgerRecords - stored - refused
	e.DB.Expect(`SELECT sum(applied), sum(skipped), sum(rejected) FROM kafka_offsets`, fmt.Sprintf("%d|%d|%d", stored, repeats, refused))
	e.DB.Expect(`SELECT DISTINCT reason LIKE '%no_overdraft%' FROM kafka_dead_letters`, "t")
	if repeats == 0 || stored < ledgerRecords*3/4 {
		t.Error("want some repeats, and most transfers stored")
	}
	t.Logf("%d transfers stored, %d repeats skipped, %d overdrafts refused", stored, repeats, refused)
}

// randomTransfers returns transfers with the ids 1 to distinct, of which some
// come again, on any partition.
func randomTransfers() (records []broker.Record, distinct int) {
	random := rand.New(rand.NewPCG(1, 2))
	account := func() string { return fmt.Sprint("account-", random.IntN(50)) }
	for len(records) < ledgerRecords {
		next := broker.Record{Partition: random.Int32N(ledgerPartitions)}
		payer, cents := account(), 1+random.IntN(10_000)
		switch roll := random.IntN(500); {
		case len(records) < 1000 || roll < 25:
			payer, cents = "mint", 2*cents
		case roll < 50:
			next.Value = records[random.IntN(len(records))].Value
		case roll == 50:
			cents *= 10_000 // nearly always more than the payer has
		}
		if next.Value == nil {
			distinct++
			next.Value = fmt.Appendf(nil, `{"id":%d,"payer":%q,"payee":%q,"amount":%d.%02d}`, distinct, payer, account(), cents/100, cents%100)
		}
		records = append(records, next)
	}
	return records, distinct
}

// audit reads the balances until ctx ends, and fails if they ever sum to anything but zero.
func audit(ctx context.Context, pool *pgxpool.Pool) error {
	states := map[string]bool{}
	for range time.Tick(5 * time.Millisecond) {
		var sum, state string
		err := pool.QueryRow(ctx, `SELECT trim_scale(coalesce(sum(balance), 0))::text, coalesce(sum(abs(balance)), 0)::text FROM balances`).Scan(&sum, &state)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		if states[state] = true; sum != "0" {
			return fmt.Errorf("the balances sum to %s", sum)
		}
	}
	if len(states) < 3 {
		return fmt.Errorf("the reader saw only %d states of the ledger", len(states))
	}
	return nil
}
