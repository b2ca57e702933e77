package plan

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// Rekey returns the UPDATE that gives the row which from deletes the key of the row which to writes.
// Foreign keys then act as they did at the source. It reports false unless both have their whole key.
func Rekey(from, to relation.Row) (sql string, types []uint32, params [][]byte, ok bool) {
	t := from.Target.Table
	olds, news := relation.Split(nil, from.Cells), relation.Split(nil, to.Cells)
	var set, where []string
	for _, i := range from.Target.Key {
		if olds[i].State() != relation.Present || news[i].State() != relation.Present {
			return "", nil, nil, false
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
	return "UPDATE " + t.Name.SQL() + " AS t SET " + strings.Join(set, ", ") + " WHERE " + strings.Join(where, " AND "), types, params, set != nil
}
