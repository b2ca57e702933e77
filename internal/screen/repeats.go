package screen

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// keepsRows reports whether writing to targets leaves the stored rows of t as they are.
func keepsRows(t *relation.Table, targets []*relation.Target) bool {
	return !slices.ContainsFunc(targets, func(other *relation.Target) bool {
		onlyAdds := other.Spec.Mode == table.Insert && other.Spec.OnTruncate != table.TruncateRows
		overlaps := slices.ContainsFunc(other.Table.Relations, func(oid int64) bool { return slices.Contains(t.Relations, oid) })
		return other.Table.Triggers || other.Table.View || !onlyAdds && (overlaps || len(t.ForeignKeys) > 0)
	})
}

func (s *screening) findRepeats(ctx context.Context) error {
	// A unique index covers a table's partitions, and not its heirs.
	var readable bool
	var only string
	err := s.tx.QueryRow(ctx, `
		SELECT has_table_privilege(oid, 'SELECT'), CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END FROM pg_class WHERE oid = $1::bigint::oid`,
		int64(s.Table.OID)).Scan(&readable, &only)
	if err != nil || !readable {
		return err
	}
	isOdd := func(i int) bool { return s.Table.Columns[i].Loose || !s.Table.Columns[i].Type.Checked() }
	for _, unique := range s.Table.Uniques {
		if !unique.Plain || unique.Deferrable || slices.ContainsFunc(unique.Columns, isOdd) {
			continue
		}
		if err := s.lookUp(ctx, only+s.Table.Name.SQL(), slices.Compact(slices.Sorted(slices.Values(unique.Columns)))); err != nil {
			return err
		}
	}
	return nil
}

// lookUp finds the rows whose key is stored, or is an earlier row's.
func (s *screening) lookUp(ctx context.Context, from string, key []int) error {
	firsts := make(map[string]*Row, len(s.rows))
	var tried sample
	var values []relation.Cell
	var joined []byte
	for r := range s.rows {
		row, known := &s.rows[r], false
		if row.Reject == nil && !row.Repeat && !row.unsure {
			values, known = s.values(values[:0], row, key)
		}
		if !known || slices.ContainsFunc(values, func(value relation.Cell) bool { return value.State() == relation.Null }) {
			continue
		}
		tried.add(row, values)
		joined = joined[:0]
		for _, value := range values {
			joined = append(joined, value...)
		}
		if row.Original = firsts[string(joined)]; row.Original != nil {
			row.Repeat = true
		} else {
			firsts[string(joined)] = row
		}
	}
	names := list.Map(key, func(i int) string { return sqlname.Quote(s.Table.Columns[i].Name) })
	// Both forms keep Postgres to the index, where for a join it may read the whole table. The second is quicker.
	isStored := fmt.Sprintf("EXISTS (SELECT FROM %s t WHERE (t.%s) = (b.%s) OFFSET 0)",
		from, strings.Join(names, ", t."), strings.Join(names, ", b."))
	if len(key) == 1 {
		isStored = names[0] + " IN (SELECT " + names[0] + " FROM " + from + " WHERE " + names[0] + " = ANY (ARRAY(SELECT unnest($1))))"
	}
	stored, err := s.where(ctx, &tried, key, make([]string, len(key)), isStored)
	for _, row := range stored {
		row.Repeat, row.Original = true, nil
	}
	return err
}
