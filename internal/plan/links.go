package plan

import (
	"hash/maphash"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/txsink/table"
)

// links tie a profile to the others of one plan.
type links struct {
	order *order
	// ordered is set if the table's rows must be written in the records' order.
	ordered bool
	// tangled is set if its ties cannot be followed by key: every row is a barrier.
	tangled bool
	// shared is set if another profile writes the table by another key, or none.
	shared bool
	// offers are the keys by which rows of this plan may refer to its rows.
	offers []reference
	// needs are its foreign keys into tables of this plan.
	needs []reference
}

// An order is where a table's last ordered row went.
type order struct {
	step  int32
	shape *shape
	// open is set if whole rows of that shape's profile can simply follow.
	open bool
}

// A reference picks the cells that identify a row of a table, in that table's
// order of columns.
type reference struct {
	table   uint32
	columns []int
}

// link works out the ties among the profiles of one plan.
func link(profiles []*profile) {
	orders := map[uint32]*order{}
	for _, p := range profiles {
		p.links = links{order: &order{}}
		if p.Spec.Mode == table.SQL {
			continue
		}
		if orders[p.Table.OID] == nil {
			orders[p.Table.OID] = p.order
		}
		p.order = orders[p.Table.OID]
	}
	for _, p := range profiles {
		for _, other := range profiles {
			if p.Spec.Mode == table.SQL || other.Spec.Mode == table.SQL {
				continue
			}
			p.shared = p.shared || p.order == other.order && !p.isKey(other.key)
			for _, foreign := range p.Table.ForeignKeys {
				if foreign.Parent == other.Table.OID {
					tie(p, other, foreign)
				}
			}
		}
		p.ordered = !p.Spec.Mode.Keyed() || p.shared || p.secondKey || p.sequenced || !p.comparable
	}
}

func tie(child, parent *profile, foreign relation.ForeignKey) {
	theirs := make([]int, len(foreign.ParentColumns))
	ours := map[int]int{}
	followed := len(foreign.Columns) == len(theirs)
	for n, name := range foreign.ParentColumns {
		theirs[n] = parent.Table.Column(name)
		if followed = followed && theirs[n] >= 0; followed {
			ours[theirs[n]] = foreign.Columns[n]
			family := equality(parent.columns[theirs[n]].Column)
			followed = family != "" && family == equality(child.columns[foreign.Columns[n]].Column)
		}
	}
	if !followed || parent.Spec.Mode.Keyed() && !parent.isKey(theirs) {
		parent.tangled = true
		return
	}
	slices.Sort(theirs)
	need := reference{table: parent.Table.OID}
	for _, i := range theirs {
		need.columns = append(need.columns, ours[i])
	}
	child.needs = append(child.needs, need)
	if !parent.Spec.Mode.Keyed() {
		parent.offers = append(parent.offers, reference{parent.Table.OID, theirs})
	}
}

// Identify hashes the row of a table that has some values as its key.
func Identify(seed maphash.Seed, table uint32, values []relation.Cell) (identity uint64) {
	for i := range values {
		identity = identity*31 + reference{table, []int{i}}.identify(seed, values)
	}
	return identity
}

// identify hashes the row that a reference picks. A collision only adds order
// that was not needed.
func (r reference) identify(seed maphash.Seed, cells []relation.Cell) uint64 {
	identity := uint64(r.table)
	for _, i := range r.columns {
		// Without its padding an integer is the same in every width.
		value, padding := cells[i].Bytes(), byte(0)
		if len(value) > 0 && value[0] >= 0x80 {
			padding = 0xff
		}
		for len(value) > 0 && value[0] == padding {
			value = value[1:]
		}
		identity = (identity*31+uint64(padding))*31 ^ maphash.Bytes(seed, value)
	}
	return identity
}

// resolve says whether the cells name a row, and whether that can be told.
func (r reference) resolve(p *profile, cells []relation.Cell) (names, known bool) {
	present, null, defaults := 0, false, false
	for _, i := range r.columns {
		switch p.columns[i].state(cells[i]) {
		case relation.Present:
			present++
		case relation.Null:
			null = true
		default:
			defaults = defaults || p.columns[i].HasDefault()
		}
	}
	if present == len(r.columns) {
		return true, true
	}
	// With nothing given, a new row has NULLs and a stored one keeps what it has.
	return false, null || present == 0 && !defaults
}
