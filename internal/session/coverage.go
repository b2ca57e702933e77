package session

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
)

// Coverage is what the database knows of where a table's rows have come from.
type Coverage struct {
	// HadRows says whether the table had rows before the group wrote it. It is nil if that is not known.
	HadRows *bool
	// Imported is set if the group's offsets were, unless the table has since been made equal to a whole replay.
	Imported bool
	// OtherGroups write the table too, or have.
	OtherGroups []string
	// Topics are those that may have fed it, also under earlier configurations.
	Topics []string
	// Missed has the records that the table has not been given, accepted or not, and Remapped those given under another mapping.
	Missed, Remapped []offsets.Range
}

// Coverage returns that of one of the pipeline's tables, which need not exist.
func (s *Session) Coverage(ctx context.Context, db pg.Querier, table sqlname.Name) (c Coverage, err error) {
	feeds, rows, err := s.readCoverage(ctx, db)
	if err == nil {
		table, err = qualify(ctx, db, table)
	}
	if err != nil {
		return c, err
	}
	ours := feeds.writing(table)
	c.Missed = ours.missed(rows, table.String(), true)
	c.Remapped = ours.ranges(rows, func(row *offsetstore.CoverageRow, _ string, fed *offsetstore.Fed) (from, to int64) {
		return max(row.Coverage.Start, 0), fed.RemappedAt
	})
	if c.Topics, err = s.topicsOf(ctx, db, ours); err != nil {
		return c, err
	}
	past, err := s.Store.Past(ctx, db)
	if err != nil {
		return c, err
	}
	origin, known := past.Origins[table.String()]
	if !known && len(ours) > 0 && ours[0].origin != nil {
		origin = *ours[0].origin
	}
	c.HadRows = origin.HadRows
	if !origin.Rebuilt {
		if c.Imported, err = s.Store.Imported(ctx, db); err != nil {
			return c, err
		}
	}
	others, err := s.Store.OtherTargets(ctx, db)
	maps.DeleteFunc(others, func(_ string, targets []string) bool { return !isAmong(table, targets) })
	c.OtherGroups = slices.Sorted(maps.Keys(others))
	return c, err
}

// topicsOf returns the topics whose partitions have had one of some feeds, or have not kept which.
func (s *Session) topicsOf(ctx context.Context, db pg.Querier, feeds Feeds) (topics []string, _ error) {
	rows, err := s.Store.CoverageRows(ctx, db)
	for _, row := range rows {
		if slices.ContainsFunc(feeds, func(f *feed) bool { return row.Coverage == nil || row.Coverage.Tables[f.Table] != nil }) {
			topics = append(topics, row.Topic)
		}
	}
	return slices.Compact(topics), err
}

// readCoverage returns the rows as they would be if this pipeline claimed them now.
func (s *Session) readCoverage(ctx context.Context, db pg.Querier) (Feeds, []*offsetstore.CoverageRow, error) {
	feeds, err := s.readFeeds(ctx, db)
	if err != nil {
		return nil, nil, err
	}
	rows, err := s.Store.CoverageRows(ctx, db)
	rows = slices.DeleteFunc(rows, func(row *offsetstore.CoverageRow) bool { return !s.Kafka.Wants(row.Topic, row.Number) })
	for _, row := range rows {
		row.Claim(feeds.Of(row.Topic))
	}
	return feeds, rows, err
}

// writing returns the feeds that may write a table.
func (f Feeds) writing(table sqlname.Name) Feeds {
	return slices.DeleteFunc(slices.Clone(f), func(feed *feed) bool { return !isAmong(table, feed.targets()) })
}

// A picker returns some offsets of a row for one of its feeds.
type picker func(row *offsetstore.CoverageRow, feed string, fed *offsetstore.Fed) (from, to int64)

// ranges spans, for each partition, the offsets that pick returns for the feeds that it reaches.
func (f Feeds) ranges(rows []*offsetstore.CoverageRow, pick picker) (all []offsets.Range) {
	for _, row := range rows {
		for _, feed := range f.Of(row.Topic) {
			from, to := pick(row, feed.Table, row.Coverage.Tables[feed.Table])
			switch last := len(all) - 1; {
			case from >= to:
			case last >= 0 && all[last].Partition == row.Partition:
				all[last].From, all[last].To = min(all[last].From, max(from, 0)), max(all[last].To, to)
			default:
				all = append(all, offsets.Range{Partition: row.Partition, From: max(from, 0), To: to})
			}
		}
	}
	return all
}

// missed returns the offsets that a table of these feeds has missed, with or without those that it may do without.
func (f Feeds) missed(rows []*offsetstore.CoverageRow, table string, withAccepted bool) []offsets.Range {
	return f.ranges(rows, func(_ *offsetstore.CoverageRow, feed string, fed *offsetstore.Fed) (from, to int64) {
		missed := fed.Missed
		if missed == nil || slices.Contains(missed.Filled, table) {
			return 0, 0
		}
		if !withAccepted && (slices.Contains(missed.Accepted, table) || slices.Contains(missed.Accepted, feed)) {
			return 0, 0
		}
		return missed.From, missed.To
	})
}

// Closing is why a table's gap ends.
type Closing int

// The ways to close a gap.
const (
	// Filled has given it every record up to the stored offsets, under this pipeline's mapping.
	Filled Closing = iota
	// Replaced has also removed all else, so what the table once had no longer matters.
	Replaced
)

// CloseGap notes that a table lacks nothing up to the offsets as they stand in tx. It locks the group's rows of kafka_offsets.
func (s *Session) CloseGap(ctx context.Context, tx pgx.Tx, table sqlname.Name, how Closing) error {
	feeds, err := s.readFeeds(ctx, tx)
	if err == nil {
		table, err = qualify(ctx, tx, table)
	}
	if err != nil {
		return err
	}
	ours := feeds.writing(table)
	err = s.changeCoverage(ctx, tx, func(row *offsetstore.CoverageRow) { row.Fill(feeds.Of(row.Topic), ours.Of(row.Topic), table.String()) })
	if err != nil || how != Replaced {
		return err
	}
	late := slices.ContainsFunc(ours, func(f *feed) bool { return f.Late })
	return s.Store.SetOrigin(ctx, tx, table.String(), offsetstore.Origin{HadRows: new(false), Late: late, Rebuilt: true})
}

// changeCoverage changes that of the partitions which the pipeline reads.
func (s *Session) changeCoverage(ctx context.Context, tx pgx.Tx, change func(*offsetstore.CoverageRow)) error {
	return s.Store.ChangeCoverage(ctx, tx, func(row *offsetstore.CoverageRow) {
		if s.Kafka.Wants(row.Topic, row.Number) {
			change(row)
		}
	})
}
