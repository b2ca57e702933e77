package checker

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
)

// A model is a table whose rows have a key and two numbers.
type model map[int64][2]int64

func (m model) add(key, first, second int64) {
	m[key] = [2]int64{m[key][0] + first, m[key][1] + second}
}

// checkModel applies the logs one record at a time, and compares the tables with the result.
func (c *check) checkModel(ctx context.Context, db Querier) error {
	cells, ledger := model{}, model{}
	for _, log := range c.logs {
		for _, e := range log {
			if !e.Bad() {
				cells[e.Cell()] = [2]int64{e.ID, e.Amount()}
				ledger.add(e.Payer(), -e.Amount(), 1)
				ledger.add(e.Payee(), e.Amount(), 1)
			}
		}
	}
	return cmp.Or(
		c.compare(ctx, db, WrongCell, cells, `SELECT cell, id, amount::bigint FROM cells`),
		c.compare(ctx, db, WrongLedger, ledger, `SELECT account, balance::bigint, entries FROM ledger`))
}

func (c *check) compare(ctx context.Context, db Querier, anomaly Anomaly, want model, sql string) error {
	var key int64
	var got [2]int64
	rows, _ := db.Query(ctx, sql)
	_, err := pgx.ForEachRow(rows, []any{&key, &got[0], &got[1]}, func() error {
		if row, exists := want[key]; !exists || row != got {
			c.note(anomaly, "%d has %v, want %v", key, got, row)
		}
		delete(want, key)
		return nil
	})
	for key, row := range want {
		c.note(anomaly, "%d is missing, want %v", key, row)
	}
	return err
}
