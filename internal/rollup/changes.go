package rollup

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// changes are the rows that have come to a source and gone from it. They go back to
// Postgres as they came, since only a later statement can read them in UTC.
type changes struct{ come, gone rows }

// rows are a binary array for each column that is read.
type rows struct {
	count  int
	arrays [][]byte
}

// add takes an array for each column, or NULLs, and returns their length.
func (r *rows) add(arrays [][]byte) int {
	if arrays[0] == nil {
		return 0
	}
	r.arrays = slices.Grow(r.arrays[:0], len(arrays))[:len(arrays)]
	count := int(binary.BigEndian.Uint32(arrays[0][pg.ArrayLengthAt:]))
	for i, array := range arrays {
		if r.count == 0 {
			r.arrays[i] = append(r.arrays[i][:0], array...)
			continue
		}
		r.arrays[i] = append(r.arrays[i], array[pg.ArrayHeader:]...)
		binary.BigEndian.PutUint32(r.arrays[i][pg.ArrayLengthAt:], uint32(r.count+count))
	}
	r.count += count
	return count
}

func (c *changes) isEmpty() bool { return c.come.count+c.gone.count == 0 }

// captured returns the SQL by which a statement sends the columns that are read, from its row t.
func (s *source) captured() []string {
	return list.Map(s.read, func(c column) string {
		if c.Cast {
			return "t." + sqlname.Quote(c.Name) + "::text"
		}
		return "t." + sqlname.Quote(c.Name)
	})
}

// inputsOf returns [Rollup.inputs] for some changes, with its binary parameters.
func (r *Rollup) inputsOf(c *changes) (sql string, types []uint32, params [][]byte) {
	var queries []string
	add := func(sign int, rows rows) {
		if rows.count == 0 {
			return
		}
		columns := join(r.source.read, ", ", func(i int, c column) string {
			types, params = append(types, c.Array), append(params, rows.arrays[i])
			values := fmt.Sprint("unnest($", len(types), ")")
			if c.Cast {
				values += "::" + c.Type
			}
			return values + c.Collate + " AS " + sqlname.Quote(c.Name)
		})
		queries = append(queries, r.inputs(sign, "(SELECT "+columns+") AS "+sqlname.Quote(r.source.name.Table), ""))
	}
	add(-1, c.gone)
	add(1, c.come)
	return strings.Join(queries, " UNION ALL "), types, params
}
