package plan

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A Rekeying is a change of key made by an UPDATE, so that foreign keys act as they did at the source.
type Rekeying struct {
	Types      []uint32
	Params     [][]byte
	table      *relation.Table
	set, where string
}

// NewRekeying gives the row which from deletes the key of the row which to writes. It reports false unless both have their whole key.
func NewRekeying(from, to relation.Row) (_ Rekeying, ok bool) {
	t := from.Target.Table
	olds, news := relation.Split(nil, from.Cells), relation.Split(nil, to.Cells)
	var set, where []string
	var types []uint32
	var params [][]byte
	for _, i := range from.Target.Key {
		if olds[i].State() != relation.Present || news[i].State() != relation.Present {
			return Rekeying{}, false
		}
		column := &t.Columns[i]
		element, _, _ := column.Type.Parameter()
		types, params = append(types, element, element), append(params, olds[i].Bytes(), news[i].Bytes())
		name := sqlname.Quote(column.Name)
		where = append(where, compare(column.Type, fmt.Sprintf("$%d::%s", len(types)-1, column.Type.SQL), "=", "t."+name))
		if string(olds[i]) != string(news[i]) {
			set = append(set, fmt.Sprintf("%s = $%d::%s", name, len(types), column.Type.SQL))
		}
	}
	return Rekeying{Types: types, Params: params, table: t, set: strings.Join(set, ", "), where: strings.Join(where, " AND ")}, set != nil
}

// Rekey returns the statement of a change of key. It answers with one row that has the captures, if there are any.
func (p *Planner) Rekey(r Rekeying) (sql string, captures []Capture) {
	target := r.table.Name.SQL() + " AS t"
	update := "UPDATE " + target + " SET " + r.set + " WHERE " + r.where
	watch := p.watches[r.table.OID]
	if watch == nil || watch.Own == nil {
		return update, nil
	}
	// The query still sees the row as it was before the statement.
	own, gather := watch.Own, "SELECT false, "+arrays(watch.Own.Columns, "")
	return "WITH updated AS (" + update + " RETURNING t.*) SELECT * FROM (" + gather + " FROM updated t) come, (" +
			gather + " FROM " + target + " WHERE " + r.where + ") gone",
		[]Capture{{Table: own.Table, Sign: 1, Columns: own.Columns}, {Table: own.Table, Sign: -1, Columns: own.Columns}}
}
