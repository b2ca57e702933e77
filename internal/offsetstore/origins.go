package offsetstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
)

// An Origin is how a table came to a group.
type Origin struct {
	// HadRows says whether it had rows before the group wrote it. It is nil if that is not known.
	HadRows *bool `json:"had_rows,omitempty"`
	// Late is set if the group had run without it.
	Late bool `json:"late,omitempty"`
	// Rebuilt is set once it has been made equal to a whole replay.
	Rebuilt bool `json:"rebuilt,omitempty"`
}

// A Past is what a group remembers of its tables.
type Past struct {
	// Begun is set once a partition has been claimed or read. Until then the rest is of a former group of this name.
	Begun bool `json:"begun"`
	// Targets are those of the last start's [Pipeline], of whatever release.
	Targets []string          `json:"targets"`
	Origins map[string]Origin `json:"origins"`
}

const begunSQL = `EXISTS (SELECT FROM {schema}.kafka_offsets o WHERE consumer_group = $1
	AND (applied + skipped + rejected > 0 OR to_jsonb(o) ->> 'coverage' IS NOT NULL))`

// Past works before an upgrade too.
func (s *Store) Past(ctx context.Context, db pg.Querier) (Past, error) {
	past, err := scanJSON[Past](db.QueryRow(ctx, s.SQL(`
		SELECT (jsonb_build_object('begun', `+begunSQL+`) ||
			coalesce((SELECT to_jsonb(g) FROM {schema}.lockstep_groups g WHERE consumer_group = $1), '{}'))::text`), s.Group))
	if !past.Begun {
		return Past{}, err
	}
	return past, err
}

// SetPipeline makes the group remember pipeline, and the origins that it does not know yet.
func (s *Store) SetPipeline(ctx context.Context, pipeline Pipeline, origins map[string]Origin) error {
	return s.exec(ctx, `
		INSERT INTO {schema}.lockstep_groups AS stored (consumer_group, targets, go_code, origins) VALUES ($1, $2::text[], $3, $4::text::jsonb)
		ON CONFLICT (consumer_group) DO UPDATE SET targets = excluded.targets, go_code = excluded.go_code,
			origins = excluded.origins || CASE WHEN `+begunSQL+` THEN stored.origins ELSE '{}' END`,
		s.Group, pipeline.Targets, pipeline.GoCode, jsonText(origins))
}

// SetOrigin replaces a table's.
func (s *Store) SetOrigin(ctx context.Context, tx pgx.Tx, table string, origin Origin) error {
	_, err := tx.Exec(ctx, s.SQL(`UPDATE {schema}.lockstep_groups SET origins = origins || $2::text::jsonb WHERE consumer_group = $1`),
		s.Group, jsonText(map[string]Origin{table: origin}))
	return err
}

// Imported reports whether the group has ever taken its offsets from another job.
func (s *Store) Imported(ctx context.Context, db pg.Querier) (imported bool, err error) {
	err = db.QueryRow(ctx, s.SQL(`SELECT EXISTS (
		SELECT FROM {schema}.kafka_offset_history WHERE consumer_group = $1 AND event = 'move' AND detail LIKE 'imported from %')`),
		s.Group).Scan(&imported)
	return imported, err
}

// OtherTargets returns, by group, the tables that each of the other groups writes or has written.
func (s *Store) OtherTargets(ctx context.Context, db pg.Querier) (map[string][]string, error) {
	return scanJSON[map[string][]string](db.QueryRow(ctx, s.SQL(`
		SELECT coalesce(jsonb_object_agg(consumer_group, targets || ARRAY(SELECT jsonb_object_keys(to_jsonb(g) -> 'origins'))), '{}')::text
		FROM {schema}.lockstep_groups g WHERE consumer_group <> $1`), s.Group))
}
