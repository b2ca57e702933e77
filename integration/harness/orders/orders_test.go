package orders_test

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness/orders"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestCellsAreWhatPostgresMakesOfTheJSON(t *testing.T) {
	db := postgres.New(t)
	db.Exec(orders.Table)
	for _, n := range []int64{0, 1, 10, 1000, 12_345_678} {
		order := orders.New(n)
		got := db.Text(`SELECT * FROM json_populate_record(NULL::orders, $1)`, string(order.Record().Value))
		if want := strings.Join(order.Cells(), "|"); got != want {
			t.Errorf("order %d:\n got: %s\nwant: %s", n, got, want)
		}
	}
}

func TestSpread(t *testing.T) {
	const n = 10_000
	groups, size := map[string]bool{}, 0
	for id := range int64(n) {
		order := orders.New(id)
		groups[order.Country+order.Status] = true
		size += len(order.Record().Value)
	}
	if len(groups) != 200 || size/n < 180 || size/n > 220 {
		t.Errorf("%d groups and %d bytes an order, want 200 and about 200", len(groups), size/n)
	}
}
