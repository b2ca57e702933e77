package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5/pgxpool"
)

// counts says what became of the orders.
type counts struct {
	produced, stored, deadLettered, duplicated, lost int64
}

// countSQL looks for each id in both tables; a dead letter's key is its id.
const countSQL = `
WITH fates AS (
	SELECT id FROM orders
	UNION ALL
	SELECT convert_from(key, 'UTF8')::bigint FROM kafka_dead_letters
)
SELECT (SELECT count(*) FROM orders),
       (SELECT count(*) FROM kafka_dead_letters),
       (SELECT count(*) - count(DISTINCT id) FROM fates),
       (SELECT count(*) FROM (SELECT generate_series(1, $1::bigint) EXCEPT SELECT id FROM fates) missing)`

func count(ctx context.Context, db *pgxpool.Pool, produced int64) (counts, error) {
	c := counts{produced: produced}
	err := db.QueryRow(ctx, countSQL, produced).Scan(&c.stored, &c.deadLettered, &c.duplicated, &c.lost)
	return c, err
}

// report prints the counts, and fails unless each order had exactly one fate.
func (c counts) report(out io.Writer) error {
	fmt.Fprintf(out, "  produced       %8d\n  stored         %8d\n  dead-lettered  %8d\n  duplicated     %8d\n  lost           %8d\n\n",
		c.produced, c.stored, c.deadLettered, c.duplicated, c.lost)
	if c.duplicated != 0 || c.lost != 0 || c.stored+c.deadLettered != c.produced {
		return errors.New("the orders did not arrive exactly once")
	}
	fmt.Fprintln(out, "Every order is in the table or among the dead letters, exactly once.")
	return nil
}
