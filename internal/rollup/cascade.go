package rollup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A link is a foreign key by which a delete from Parent changes Child.
type link struct {
	Child, Parent int64
	ChildName     string
	// Columns are the child's, and Referenced the parent's.
	Columns, Referenced []string
	// Nulls is set if the child's row stays, with NULL in Columns.
	Nulls bool
}

// SET NULL is followed only where all its columns, and nothing else, can change.
const linksSQL = `
	SELECT conrelid::bigint, confrelid::bigint, conrelid::regclass::text,
		ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k(number, place)
			JOIN pg_attribute ON (attrelid, attnum) = (conrelid, number) ORDER BY place),
		ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY k(number, place)
			JOIN pg_attribute ON (attrelid, attnum) = (confrelid, number) ORDER BY place),
		confdeltype = 'n'
	FROM pg_constraint c
	WHERE contype = 'f' AND conparentid = 0 AND conrelid <> confrelid
		AND has_table_privilege(conrelid, 'SELECT') AND NOT row_security_active(conrelid) AND (
		confdeltype = 'c' OR confdeltype = 'n' AND to_jsonb(c) ->> 'confdelsetcols' IS NULL
			AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = conrelid AND attgenerated <> '')
			AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgtype & 19 = 19
				AND tgrelid IN (SELECT conrelid UNION SELECT relid FROM pg_partition_tree(conrelid))))
	ORDER BY oid`

// maxPaths bounds the search in a schema whose foreign keys branch and meet again and again.
const maxPaths = 256

// watch makes the writes to each source, and the deletes that cascade to it, answer with its rows.
//
// It may leave rows out, as in a cycle, which a [Follower] then notices by their
// number. So it must never give a row that did not change, or give one twice.
func (s *Set) watch(ctx context.Context, tx pgx.Tx) error {
	rows, _ := tx.Query(ctx, linksSQL)
	links, err := pgx.CollectRows(rows, pgx.RowToStructByPos[link])
	s.watches = map[uint32]*plan.Watch{}
	watchOf := func(table int64) *plan.Watch {
		if s.watches[uint32(table)] == nil {
			s.watches[uint32(table)] = &plan.Watch{}
		}
		return s.watches[uint32(table)]
	}
	for number, source := range s.sources {
		own := watchOf(source.oid)
		own.Own = &plan.Capture{Table: number, Sign: -1, Columns: source.captured(), From: "deleted t"}
		own.Deletes = append(own.Deletes, *own.Own)
		for table, paths := range pathsTo(source.oid, links) {
			watchOf(table).Deletes = append(watchOf(table).Deletes, source.cascaded(*own.Own, paths)...)
		}
	}
	return err
}

// pathsTo returns, for each table, the chains of links by which its deletes reach the source.
func pathsTo(source int64, links []link) map[int64][][]link {
	paths := map[int64][][]link{}
	found := 0
	var extend func(table int64, rest []link)
	extend = func(table int64, rest []link) {
		for _, l := range links {
			isCycle := slices.ContainsFunc(rest, func(later link) bool { return later.Child == l.Parent })
			if l.Child != table || isCycle || l.Nulls && len(rest) > 0 || found == maxPaths {
				continue
			}
			path := slices.Concat([]link{l}, rest)
			paths[l.Parent], found = append(paths[l.Parent], path), found+1
			extend(l.Parent, path)
		}
	}
	extend(source, nil)
	return paths
}

// cascaded returns the captures of the rows that a delete reaches by some paths. The
// query sees them still, since foreign keys act when the statement ends.
func (s *source) cascaded(gone plan.Capture, paths [][]link) []plan.Capture {
	last := func(path []link) link { return path[len(path)-1] }
	reached := func(path []link, nulled []string) string {
		row := fmt.Sprint("t", len(path), ".")
		columns := join(s.read, ", ", func(_ int, c column) string {
			if slices.Contains(nulled, c.Name) {
				return "NULL::" + c.Type + " AS " + sqlname.Quote(c.Name)
			}
			return row + sqlname.Quote(c.Name)
		})
		joins := join(path, "", func(n int, l link) string {
			return fmt.Sprint(" JOIN ", l.ChildName, " t", n+1, " ON ", join(l.Columns, " AND ", func(i int, name string) string {
				return fmt.Sprint("t", n+1, ".", sqlname.Quote(name), " = t", n, ".", sqlname.Quote(l.Referenced[i]))
			}))
		})
		return "SELECT " + row + "tableoid, " + row + "ctid, " + columns + " FROM deleted t0" + joins +
			" WHERE current_setting('session_replication_role') <> 'replica'"
	}
	var queries []string
	for _, path := range paths {
		if last(path).Nulls && len(paths) > 1 {
			return nil
		}
		queries = append(queries, reached(path, nil))
	}
	gone.From = "(SELECT DISTINCT ON (tableoid, ctid) * FROM (" + strings.Join(queries, " UNION ALL ") + ") reached) t"
	if !last(paths[0]).Nulls {
		return []plan.Capture{gone}
	}
	come := gone
	come.Sign, come.From = 1, "("+reached(paths[0], last(paths[0]).Columns)+") t"
	return []plan.Capture{gone, come}
}
