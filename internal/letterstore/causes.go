package letterstore

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

// A Cause is the newest dead letter of one code and place. It quotes no record.
type Cause struct {
	Code string `json:"code" db:"code"`
	// Place names the table, and the column or the constraint. It is "" if the record got no further than decoding.
	Place string `json:"place" db:"place"`
	ID    int64  `json:"id" db:"id"`
	offsets.Partition
	Offset     int64     `json:"offset" db:"offset"`
	RejectedAt time.Time `json:"rejected_at" db:"rejected_at"`
}

// Causes returns those of some codes, the newest first. It looks only at each code's last 200 dead letters, as there may be millions.
func (t Table) Causes(ctx context.Context, codes []string) ([]Cause, error) {
	var causes []Cause
	err := t.store.Reads.SelectContext(ctx, &causes, t.store.SQL(`
		SELECT * FROM (
			SELECT DISTINCT ON (code, place) last.* FROM unnest($2::text[]) sought, LATERAL (
				SELECT code, place, id, topic, partition, "offset", rejected_at FROM {schema}.kafka_dead_letters
				WHERE consumer_group = $1 AND code = sought ORDER BY id DESC LIMIT 200
			) last ORDER BY code, place, id DESC
		) newest ORDER BY id DESC`), t.store.Group, codes)
	if pg.Code(err) == pg.UndefinedColumn {
		return nil, nil // A status needs no upgrade.
	}
	return causes, err
}
