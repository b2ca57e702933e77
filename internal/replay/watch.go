package replay

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// The marks of a column: some row gave it a value, left it out, or reset it.
const (
	supplied uint32 = 1 << iota
	absent
	reset
)

// maxLooseKeys is how many keys of one table are remembered.
const maxLooseKeys = 100_000

// shown is what the rows of one table have shown.
type shown struct {
	sync.Mutex
	watches []*watch
	// loose counts the keys whose rows depend on an order that a replay cannot know.
	loose int
}

// A watch looks at the rows of one target.
type watch struct {
	table  *copied
	target *relation.Target
	marks  []atomic.Uint32
	// whole is set once a row has supplied every column, and deletes once one has removed any.
	whole, deletes atomic.Bool
	// key is set if the order of one key's rows matters.
	key []int
	// loose has the cells of such keys, where they came from several partitions or from a late retry.
	loose map[string]bool
}

func (r *Replay) watchOf(target *relation.Target) *watch {
	if known, ok := r.watches.Load(target); ok {
		return known.(*watch)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tables[slices.IndexFunc(r.tables, func(t *copied) bool { return t.copy == target.Table.Name })]
	w := &watch{table: t, target: target, marks: make([]atomic.Uint32, len(target.Table.Columns)), key: target.Key, loose: map[string]bool{}}
	if target.Spec.OnConflict == table.Ignore || skipsRecords(target.Spec) {
		if i := slices.IndexFunc(target.Table.Uniques, func(u relation.Unique) bool { return u.Plain }); i >= 0 {
			w.key = target.Table.Uniques[i].Columns
		}
	}
	known, loaded := r.watches.LoadOrStore(target, w)
	if !loaded {
		t.shown.watches = append(t.shown.watches, w)
	}
	return known.(*watch)
}

// Keep is part of [stage.Replay].
func (r *Replay) Keep(rec *record.Record, rows []relation.Row, inOrder bool) []relation.Row {
	kept := rows[:0]
	for i := range rows {
		row := &rows[i]
		w := r.watchOf(row.Target)
		if !w.table.written {
			continue
		}
		w.mark(row)
		if w.key != nil && row.Op != relation.Truncate {
			r.checkOrder(w, rec, row, inOrder && len(r.lost) == 0)
		}
		kept = append(kept, *row)
	}
	return kept
}

func (w *watch) mark(row *relation.Row) {
	switch {
	case row.Op == relation.Delete || row.Op == relation.Truncate:
		w.deletes.Store(true)
		return
	case row.Whole && w.whole.Load():
		return
	}
	for i, cells := 0, row.Cells; len(cells) > 0; i++ {
		var cell relation.Cell
		cell, cells = relation.Next(cells)
		var mark uint32
		switch state := cell.State(); {
		case state.Supplied():
			mark = supplied
		case state == relation.Reset:
			mark = reset
		case state == relation.Absent && row.Op == relation.Write:
			mark = absent
		}
		if w.marks[i].Load()&mark != mark {
			w.marks[i].Or(mark)
		}
	}
	if row.Whole {
		w.whole.Store(true)
	}
}

// checkOrder remembers a row's key if the live table may have got its rows in another order.
func (r *Replay) checkOrder(w *watch, rec *record.Record, row *relation.Row, inOrder bool) {
	var room [64]byte
	key := room[:0]
	for i, cells, left := 0, row.Cells, len(w.key); left > 0; i++ {
		var cell relation.Cell
		cell, cells = relation.Next(cells)
		if slices.Contains(w.key, i) {
			key, left = append(key, cell...), left-1
		}
	}
	// A version puts the rows in order, wherever they come from.
	shared := !inOrder && w.target.Version < 0 && r.keys.shared(w.table, key, rec)
	if !shared && !r.overwrote(rec) {
		return
	}
	s := &w.table.shown
	s.Lock()
	defer s.Unlock()
	if s.loose <= maxLooseKeys && !w.loose[string(key)] {
		w.loose[string(key)] = true
		s.loose++
	}
}

// keyOwners remembers, in a fixed amount of memory, which partition has written each key.
type keyOwners struct {
	// Each slot has part of a key's hash above ownerBits, and part of its partition's below.
	slots [1 << 20]atomic.Uint64
	// forgot is set once a key has had to make room.
	forgot atomic.Bool
}

const (
	ownerBits = 24
	ownerMask = 1<<ownerBits - 1
	probes    = 16
)

var seed = maphash.MakeSeed()

// shared reports whether another partition than the record's has written the key.
func (k *keyOwners) shared(t *copied, key []byte, rec *record.Record) bool {
	hash := maphash.Bytes(seed, key) ^ maphash.Comparable(seed, t)
	ours := hash&^ownerMask | (maphash.String(seed, rec.Topic)+uint64(rec.Partition))&ownerMask
	for i := range uint64(probes) {
		slot := &k.slots[(hash+i)%uint64(len(k.slots))]
		if slot.Load() == 0 && slot.CompareAndSwap(0, ours) {
			return false
		}
		if known := slot.Load(); known>>ownerBits == ours>>ownerBits {
			return known != ours
		}
	}
	k.slots[hash%uint64(len(k.slots))].Store(ours)
	if !k.forgot.Load() {
		k.forgot.Store(true)
	}
	return false
}

// marksOf returns those that the table's rows have given a column. Statements may write any.
func (t *copied) marksOf(column string) (marks uint32) {
	for _, w := range t.shown.watches {
		if i := w.target.Table.Column(column); w.target.Spec.Mode == table.SQL {
			marks |= supplied | absent
		} else if i >= 0 {
			marks |= w.marks[i].Load()
		}
	}
	return marks
}

// mayAddLate reports whether add_column may have passed over a column's field for a while, as it does where another entry stores it.
func (r *Replay) mayAddLate(t *copied, column string) bool {
	adds := func(w *watch) bool { return w.target.Spec.UnknownFields.Action == table.AddColumn }
	isNamesake := func(c relation.Column) bool { return sqlname.Fold(c.Name) == sqlname.Fold(column) }
	stores := func(w *watch) bool { return !adds(w) && slices.ContainsFunc(w.target.Table.Columns, isNamesake) }
	return slices.ContainsFunc(t.shown.watches, adds) &&
		slices.ContainsFunc(r.tables, func(other *copied) bool { return other != t && slices.ContainsFunc(other.shown.watches, stores) })
}

// functionOf returns the function by which a column is aggregated, or "".
func (t *copied) functionOf(column string) table.Function {
	for _, w := range t.shown.watches {
		if i := w.target.Table.Column(column); i >= 0 && w.target.Functions != nil && w.target.Functions[i] != "" {
			return w.target.Functions[i]
		}
	}
	return ""
}
