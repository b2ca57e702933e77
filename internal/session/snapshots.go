package session

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/snapshot"
	"github.com/lockstep/lockstep/offsets"
)

// gapsOfSnapshots finds the tables that may lack the deletes from before a snapshot.
func (s *Session) gapsOfSnapshots(ctx context.Context) (gaps []offsets.Gap, err error) {
	sightings, err := s.Store.Sightings(ctx)
	overlays := snapshot.Overlays(sightings)
	for _, table := range slices.Sorted(maps.Keys(overlays)) {
		at := overlays[table]
		shown := offsets.Range{Partition: at.Partition, From: at.Offset, To: at.Offset + 1}
		gaps = append(gaps, offsets.Gap{Table: table, Ranges: []offsets.Range{shown}, Snapshot: true})
	}
	return gaps, err
}

// acceptSnapshot dismisses a table's snapshots up to the one that a gap shows.
func (s *Session) acceptSnapshot(ctx context.Context, gap offsets.Gap) error {
	sightings, err := s.Store.Sightings(ctx)
	if err != nil {
		return err
	}
	var statements pgx.Batch
	for _, seen := range sightings {
		if seen.Table == gap.Table && seen.Partition == gap.Ranges[0].Partition && seen.Offset == gap.Ranges[0].From {
			seen.Kind = snapshot.Accepted
			s.Store.AddFindings(&statements, seen.Partition, []string{seen.Finding()})
		}
	}
	return s.Store.Transact(ctx, 3*offsetstore.LeaseTimeout, func(tx pgx.Tx) error { return tx.SendBatch(ctx, &statements).Close() })
}

func describeSnapshot(gap offsets.Gap, accept string) string {
	return fmt.Sprintf("record %d of %s is of a new snapshot, which does not tell what the source has deleted, so %s may have rows "+
		"too many, as may a table that is now empty at the source. Once the snapshot has landed, delete the rows that the source lacks, "+
		"if any, and run %s", gap.Ranges[0].From, gap.Ranges[0].Partition, gap.Table, accept)
}
