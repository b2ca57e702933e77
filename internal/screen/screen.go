// Package screen finds in bulk the rows that PostgreSQL is sure to refuse, without writing any: a NULL in
// a NOT NULL column, a failed CHECK, a repeated key. It passes over a row whose fate a trigger, a default
// or a stored value could change, so it may miss a bad row, and never blames a good one.
package screen

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A Row is the cells of one write, and what is found of them.
type Row struct {
	Record int32
	Cells  []byte
	// Reject is set if the row breaks a constraint by itself.
	Reject *record.Reject
	// Repeat is set if its key is stored, or if an earlier row has it: then that is its Original.
	Repeat   bool
	Original *Row
	// unsure is set if a CHECK could not be tried on it.
	unsure bool
}

// Covers reports whether a row for target fails whenever its own cells break a constraint.
func Covers(target *relation.Target) bool {
	t, spec := target.Table, target.Spec
	if t.View || t.RowSecurity {
		return false
	}
	alwaysWrites := spec.Mode == table.Upsert && target.Version < 0 && spec.OnMissing != table.Skip
	return spec.Mode == table.Insert && !t.BeforeInsert || alwaysWrites && !t.Triggers
}

// Run judges the rows of a target that it covers, which are in the order of their
// records. all are the targets that those records write. tx must have the table locked.
func Run(ctx context.Context, tx pgx.Tx, target *relation.Target, all []*relation.Target, rows []Row) error {
	s := screening{target, tx, rows}
	s.findNulls()
	if err := s.findFailedChecks(ctx); err != nil {
		return err
	}
	if target.Spec.OnConflict != table.SkipRecord || !keepsRows(target.Table, all) {
		return nil
	}
	return s.findRepeats(ctx)
}

type screening struct {
	*relation.Target
	tx   pgx.Tx
	rows []Row
}

var null = relation.Cell(relation.AppendState(nil, relation.Null))

// value returns what a cell puts into column i, or nil if that is up to a default or a stored row.
func (s *screening) value(i int, cell relation.Cell) relation.Cell {
	column, inserts := &s.Table.Columns[i], s.Spec.Mode == table.Insert
	switch state := cell.State(); {
	case state.Supplied() && (inserts || !column.Identity):
		return cell
	case inserts && state != relation.Unavailable && !column.HasDefault():
		return null
	}
	return nil
}

// values appends the values of some of a row's columns, in the table's order, and reports whether all are known.
func (s *screening) values(dst []relation.Cell, row *Row, columns []int) (_ []relation.Cell, known bool) {
	rest, next := row.Cells, 0
	for _, i := range columns {
		var cell relation.Cell
		for ; next <= i; next++ {
			cell, rest = relation.Next(rest)
		}
		if cell = s.value(i, cell); cell == nil {
			return dst, false
		}
		dst = append(dst, cell)
	}
	return dst, true
}

func (s *screening) reject(code, kind, name, detail string) *record.Reject {
	place := fmt.Sprintf("table %s: %s %s", sqlname.Spell(s.Table.Name.Table), kind, sqlname.Spell(name))
	return &record.Reject{Code: code, Detail: detail, Place: place}
}

// A sample is some columns of some rows, as one binary array for each column.
type sample struct {
	rows   []*Row
	arrays [][]byte
}

func (p *sample) add(row *Row, values []relation.Cell) {
	for len(p.arrays) < len(values) {
		p.arrays = append(p.arrays, make([]byte, pg.ArrayHeader))
	}
	p.rows = append(p.rows, row)
	for n, value := range values {
		p.arrays[n] = append(p.arrays[n], value...)
	}
}

// where returns the sample's rows that meet a condition on b, whose columns are named as the table's.
// casts has the SQL that gives each its type.
func (s *screening) where(ctx context.Context, p *sample, columns []int, casts []string, condition string) (met []*Row, err error) {
	if len(p.rows) == 0 {
		return nil, nil
	}
	fields := []string{fmt.Sprintf("generate_series(0, %d) AS lockstep_row", len(p.rows)-1)}
	var types []uint32
	for n, i := range columns {
		element, array, _ := s.Table.Columns[i].Type.Parameter()
		copy(p.arrays[n], pg.AppendArrayHeader(nil, element, len(p.rows)))
		types = append(types, array)
		fields = append(fields, fmt.Sprintf("unnest($%d)%s AS %s", n+1, casts[n], sqlname.Quote(s.Table.Columns[i].Name)))
	}
	sql := "SELECT lockstep_row FROM (SELECT " + strings.Join(fields, ", ") + ") b WHERE " + condition
	inBinary := []int16{pgx.BinaryFormatCode}
	answer := s.tx.Conn().PgConn().ExecParams(ctx, sql, p.arrays, types, inBinary, inBinary)
	for answer.NextRow() {
		met = append(met, p.rows[binary.BigEndian.Uint32(answer.Values()[0])])
	}
	_, err = answer.Close()
	return met, err
}
