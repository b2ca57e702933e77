package offsetstore

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/offsets"
)

// A CoverageRow is a partition's coverage, with what else of its row bears on it.
type CoverageRow struct {
	offsets.Partition
	Offset int64  `json:"offset"`
	Log    string `json:"log"`
	// Read is set once a record has been.
	Read bool `json:"read"`
	// Coverage is nil until the row is first claimed by a release that keeps it.
	Coverage  *Coverage `json:"coverage"`
	CoveredTo int64     `json:"covered_to"`
}

// coverageSQL finds the newer columns in a row's JSON, so that it works before an upgrade too.
func coverageSQL(rest string) string {
	return `SELECT coalesce(jsonb_agg(jsonb_build_object('topic', topic, 'partition', partition, 'offset', "offset",
			'log', cluster_id || topic_id, 'read', applied + skipped + rejected > 0,
			'coverage', whole -> 'coverage', 'covered_to', whole -> 'covered_to') ORDER BY topic, partition), '[]')::text
		FROM (SELECT * FROM {schema}.kafka_offsets WHERE consumer_group = $1 ` + rest + `) o, to_jsonb(o) whole`
}

func scanJSON[T any](row pgx.Row) (value T, err error) {
	var text []byte
	if err := row.Scan(&text); err != nil {
		return value, err
	}
	err = json.Unmarshal(text, &value)
	return value, err
}

// CoverageRows returns the group's, in order.
func (s *Store) CoverageRows(ctx context.Context, db pg.Querier) ([]*CoverageRow, error) {
	return scanJSON[[]*CoverageRow](db.QueryRow(ctx, s.SQL(coverageSQL("")), s.Group))
}

// ClaimCoverage notes which tables owner writes from those of partitions that it has. It must come before their first batch.
func (s *Store) ClaimCoverage(
	ctx context.Context, owner offsets.Owner, partitions []offsets.Partition, feeds func(topic string) []Feed,
) error {
	return s.Transact(ctx, claimWait, func(tx pgx.Tx) error {
		rows, err := scanJSON[[]*CoverageRow](tx.QueryRow(ctx, s.SQL(coverageSQL(`
			AND owner = $2::uuid AND (topic, partition) IN (SELECT unnest($3::text[]), unnest($4::int[])) ORDER BY topic, partition FOR UPDATE`)),
			s.Group, string(owner), topics(partitions), numbers(partitions)))
		if err != nil {
			return err
		}
		for _, row := range rows {
			row.Claim(feeds(row.Topic))
		}
		return s.storeCoverage(ctx, tx, rows)
	})
}

// ChangeCoverage locks all of the group's rows, and stores what change makes of each.
func (s *Store) ChangeCoverage(ctx context.Context, tx pgx.Tx, change func(*CoverageRow)) error {
	rows, err := scanJSON[[]*CoverageRow](tx.QueryRow(ctx, s.SQL(coverageSQL(`ORDER BY topic, partition FOR UPDATE`)), s.Group))
	if err != nil {
		return err
	}
	for _, row := range rows {
		change(row)
	}
	return s.storeCoverage(ctx, tx, rows)
}

func (s *Store) storeCoverage(ctx context.Context, tx pgx.Tx, rows []*CoverageRow) error {
	_, err := tx.Exec(ctx, s.SQL(`
		UPDATE {schema}.kafka_offsets o SET coverage = nullif(c.coverage, 'null')::jsonb, covered_to = c.covered_to
		FROM unnest($2::text[], $3::int[], $4::text[], $5::bigint[]) c(topic, partition, coverage, covered_to)
		WHERE (o.consumer_group, o.topic, o.partition) = ($1, c.topic, c.partition)
			AND (o.coverage, o.covered_to) IS DISTINCT FROM (c.coverage::jsonb, c.covered_to)`),
		s.Group, topics(rows), numbers(rows),
		list.Map(rows, func(row *CoverageRow) string { return jsonText(row.Coverage) }),
		list.Map(rows, func(row *CoverageRow) int64 { return row.CoveredTo }))
	return err
}

func jsonText[T *Coverage | map[string]Origin](value T) string {
	text, _ := json.Marshal(value) // These have only strings, numbers and booleans.
	return string(text)
}
