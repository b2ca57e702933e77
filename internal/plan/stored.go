package plan

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// CompareVersion returns a query that finds the stored row with a row's key, and
// gives 1 if the row's version is the higher, -1 if it is the lower, and 0 for a
// tie. The row's version must be Present.
func CompareVersion(row relation.Row) (sql string, types []uint32, params [][]byte) {
	target, cells := row.Target, relation.Split(nil, row.Cells)
	compared := func(i int, operator string) string {
		column := target.Table.Columns[i]
		element, _, _ := column.Type.Parameter()
		types, params = append(types, element), append(params, cells[i].Bytes())
		return compare(column.Type, fmt.Sprintf("$%d::%s", len(types), column.Type.SQL), operator, "t."+sqlname.Quote(column.Name))
	}
	var sameKey []string
	for _, i := range target.Key {
		sameKey = append(sameKey, compared(i, "="))
	}
	sql = fmt.Sprintf("SELECT CASE WHEN %s THEN 0 WHEN %s THEN -1 ELSE 1 END FROM %s t WHERE %s",
		compared(target.Version, "="), compared(target.Version, "<"), target.Table.Name.SQL(), strings.Join(sameKey, " AND "))
	return sql, types, params
}
