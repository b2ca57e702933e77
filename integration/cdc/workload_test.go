//go:build long

package cdc

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// keys is small, so that a key is deleted, taken again and moved many times.
const keys = 150

// A workload changes the source's tables at random. Its seed decides everything.
type workload struct {
	src    *source
	random *rand.Rand
}

// run commits transactions of ten statements each.
func (w *workload) run(transactions int, statement func(table) string) {
	for range transactions {
		script := fmt.Sprintf("SELECT setseed(%f)", w.random.Float64())
		for range 10 {
			script += ";\n" + statement(tables[w.random.IntN(len(tables))])
		}
		w.src.Exec(script)
	}
}

func (w *workload) change(t table) string {
	switch roll := w.random.IntN(200); {
	case roll < 55:
		return w.insert(t)
	case roll < 140:
		return fmt.Sprintf("UPDATE %s SET %s WHERE id = %s", t.name, w.assignment(t), w.key(t))
	case roll < 170:
		return w.move(t, w.key(t), w.key(t))
	case roll < 175: // there and back again, in one transaction
		from, to := w.key(t), w.key(t)
		return w.move(t, from, to) + ";" + w.move(t, to, from)
	case roll == 175 && t.partitions == 1:
		return "TRUNCATE " + t.name
	case roll == 176: // many rows in one statement
		return fmt.Sprintf("UPDATE %s SET %s WHERE id > %s", t.name, w.assignment(t), w.key(t))
	default:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %s", t.name, w.key(t))
	}
}

func (w *workload) insert(t table) string {
	names, values := []string{"id"}, []string{w.key(t)}
	for i, c := range t.columns {
		names, values = append(names, fmt.Sprint("c", i)), append(values, w.value(c))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT DO NOTHING", t.name, strings.Join(names, ", "),
		strings.Join(values, ", "))
}

// move changes a key, and at most one other column.
func (w *workload) move(t table, from, to string) string {
	set := "id = " + to
	if w.random.IntN(2) == 0 {
		set += ", " + w.assignment(t)
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE id = %s AND NOT EXISTS (SELECT FROM %[1]s WHERE id = %[4]s)", t.name, set, from, to)
}

func (w *workload) assignment(t table) string {
	i := w.random.IntN(len(t.columns))
	return fmt.Sprintf("c%d = %s", i, w.value(t.columns[i]))
}

func (w *workload) key(t table) string { return fmt.Sprintf(t.key, w.random.IntN(keys)) }

func (w *workload) value(c column) string {
	if w.random.IntN(8) == 0 {
		return "NULL"
	}
	return c.values[w.random.IntN(len(c.values))]
}
