package screen

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/gate"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// FindTies returns, for each of some records, the parents that its writes lack and those that they bring.
// That is only a guess, since a trigger may see to either.
func FindTies(ctx context.Context, tx pgx.Tx, writes map[*relation.Target][]Row, records int) ([]gate.Ties, error) {
	ties, seed := make([]gate.Ties, records), maphash.MakeSeed()
	for target, rows := range writes {
		child := screening{target, tx, rows}
		for _, foreign := range target.Table.ForeignKeys {
			if len(foreign.Columns) != len(foreign.ParentColumns) {
				continue
			}
			brought := map[uint64]bool{}
			for parent, rows := range writes {
				if key := list.Map(foreign.ParentColumns, parent.Table.Column); parent.Table.OID == foreign.Parent && !slices.Contains(key, -1) {
					eachKey(rows, key, func(row *Row, values []relation.Cell) {
						identity := plan.Identify(seed, foreign.Parent, values)
						brought[identity], ties[row.Record].Brings = true, append(ties[row.Record].Brings, identity)
					})
				}
			}
			orphans, known, err := child.findOrphans(ctx, foreign)
			if err != nil {
				return nil, err
			}
			eachKey(orphans, foreign.Columns, func(row *Row, values []relation.Cell) {
				if identity := plan.Identify(seed, foreign.Parent, values); known || brought[identity] {
					ties[row.Record].Needs = append(ties[row.Record].Needs, identity)
				}
			})
		}
	}
	return ties, nil
}

// eachKey visits the rows that have a value in each of some columns.
func eachKey(rows []Row, columns []int, visit func(row *Row, values []relation.Cell)) {
	var cells, values []relation.Cell
	for r := range rows {
		cells, values = relation.Split(cells[:0], rows[r].Cells), values[:0]
		for _, i := range columns {
			if cells[i].State() == relation.Present {
				values = append(values, cells[i])
			}
		}
		if len(values) == len(columns) {
			visit(&rows[r], values)
		}
	}
}

// findOrphans returns the rows whose parent is not stored, or all if that cannot be looked up.
func (s *screening) findOrphans(ctx context.Context, foreign relation.ForeignKey) (orphans []Row, known bool, err error) {
	var parent string
	err = s.tx.QueryRow(ctx, `SELECT $1::bigint::oid::regclass::text, has_table_privilege($1::bigint::oid, 'SELECT')`,
		int64(foreign.Parent)).Scan(&parent, &known)
	needsCast := func(i int) bool {
		_, _, cast := s.Table.Columns[i].Type.Parameter()
		return cast
	}
	if err != nil || !known || slices.ContainsFunc(foreign.Columns, needsCast) {
		return s.rows, false, err
	}
	var tried sample
	eachKey(s.rows, foreign.Columns, tried.add)
	ours := list.Map(foreign.Columns, func(i int) string { return sqlname.Quote(s.Table.Columns[i].Name) })
	theirs := list.Map(foreign.ParentColumns, sqlname.Quote)
	found, err := s.where(ctx, &tried, foreign.Columns, make([]string, len(ours)),
		"NOT EXISTS (SELECT FROM "+parent+" t WHERE (t."+strings.Join(theirs, ", t.")+") = (b."+strings.Join(ours, ", b.")+") OFFSET 0)")
	return list.Map(found, func(row *Row) Row { return *row }), true, err
}
