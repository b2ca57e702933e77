package session

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
)

// Gaps returns those that no one has filled or accepted: of the pipeline's tables, of those that it has left, and of snapshots.
func (s *Session) Gaps(ctx context.Context) ([]offsets.Gap, error) {
	feeds, rows, err := s.readCoverage(ctx, s.Pool)
	if err != nil {
		return nil, err
	}
	gaps := []offsets.Gap{}
	if feeds.missed(rows, "", false) != nil {
		tables, err := s.tablesOf(ctx, feeds)
		if err != nil {
			return nil, err
		}
		for _, table := range slices.Sorted(maps.Keys(tables)) {
			if missed := tables[table].missed(rows, table, false); missed != nil {
				gaps = append(gaps, offsets.Gap{Table: table, Ranges: missed})
			}
		}
	}
	left, err := s.gapsOfLeftTables(ctx, feeds, rows)
	if err != nil {
		return nil, err
	}
	overlaid, err := s.gapsOfSnapshots(ctx)
	return append(append(gaps, left...), overlaid...), err
}

// tablesOf returns the feeds by the name of each table that they write. A name_from that has no table yet stands for itself.
func (s *Session) tablesOf(ctx context.Context, feeds Feeds) (map[string]Feeds, error) {
	routed, err := s.RoutedTargets(ctx, s.Pool)
	tables := map[string]Feeds{}
	for _, f := range feeds {
		chosen := slices.DeleteFunc(slices.Clone(routed), func(target *relation.Target) bool { return !slices.Contains(f.specs, target.Spec) })
		names := list.Map(chosen, func(target *relation.Target) string { return target.Table.Name.String() })
		if len(names) == 0 {
			names = []string{f.Table}
		}
		for _, name := range names {
			tables[name] = append(tables[name], f)
		}
	}
	return tables, err
}

// gapsOfLeftTables finds the tables that the group has gone on without, and that are still there for someone to read.
func (s *Session) gapsOfLeftTables(ctx context.Context, feeds Feeds, rows []*offsetstore.CoverageRow) (gaps []offsets.Gap, err error) {
	missed := map[string][]offsets.Range{}
	for _, row := range rows {
		for table, fed := range row.Coverage.Tables {
			if fed.LeftAt != nil && *fed.LeftAt < row.Offset && !fed.Retired {
				missed[table] = append(missed[table], offsets.Range{Partition: row.Partition, From: max(*fed.LeftAt, 0), To: row.Offset})
			}
		}
	}
	for _, table := range slices.Sorted(maps.Keys(missed)) {
		name, err := sqlname.ParseName(table)
		if err != nil || len(feeds.writing(name)) > 0 {
			continue
		}
		var exists bool
		err = s.Pool.QueryRow(ctx, `SELECT EXISTS (
			SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2)`,
			name.Schema, name.Table).Scan(&exists)
		if err != nil {
			return nil, err
		}
		if exists {
			gaps = append(gaps, offsets.Gap{Table: table, Ranges: missed[table], Left: true})
		}
	}
	return gaps, nil
}

// FindGap returns the gap of a table, as a user names it.
func (s *Session) FindGap(ctx context.Context, table string) (offsets.Gap, error) {
	if name, err := sqlname.ParseName(table); err == nil {
		if name, err = qualify(ctx, s.Pool, name); err != nil {
			return offsets.Gap{}, err
		}
		table = name.String()
	}
	gaps, err := s.Gaps(ctx)
	if i := slices.IndexFunc(gaps, func(gap offsets.Gap) bool { return gap.Table == table }); i >= 0 {
		return gaps[i], nil
	}
	if err == nil {
		err = fmt.Errorf("group %s has no gap in %s; `lockstep status` shows the tables that have one", s.Group, table)
	}
	return offsets.Gap{}, err
}

// AcceptGap stops a gap from being shown. Records that the table misses later make a new one.
func (s *Session) AcceptGap(ctx context.Context, gap offsets.Gap) error {
	if gap.Snapshot {
		return s.acceptSnapshot(ctx, gap)
	}
	feeds, err := s.readFeeds(ctx, s.Pool)
	if err != nil {
		return err
	}
	tables, err := s.tablesOf(ctx, feeds)
	if err != nil {
		return err
	}
	return s.Store.Transact(ctx, 3*offsetstore.LeaseTimeout, func(tx pgx.Tx) error {
		return s.changeCoverage(ctx, tx, func(row *offsetstore.CoverageRow) {
			row.Accept(feeds.Of(row.Topic), tables[gap.Table].Of(row.Topic), gap.Table)
		})
	})
}

// DescribeGap words a gap, and its remedies.
func DescribeGap(gap offsets.Gap) string {
	accept := "`lockstep resolve --table " + shellWord(gap.Table) + " --accept-gap`"
	if gap.Snapshot {
		return describeSnapshot(gap, accept)
	}
	first := gap.Ranges[0]
	where := fmt.Sprintf("offsets %d to %d of %s", first.From, first.To-1, first.Partition)
	if more := len(gap.Ranges) - 1; more > 0 {
		where += ", and some of " + english.Plural(more, "more partition", "") + ","
	}
	fill := "fill it with " + RebuildCommand(gap.Table)
	if gap.Left {
		fill = "this configuration lacks the table, so add it again and " + fill
	}
	return fmt.Sprintf("the group has read %s without writing them to %s; %s, or do without them with %s", where, gap.Table, fill, accept)
}

// RebuildCommand returns the command that plans to make a table right.
func RebuildCommand(table string) string {
	return "`lockstep rebuild --table " + shellWord(table) + "`"
}

var plainWord = regexp.MustCompile(`^[\w.]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
