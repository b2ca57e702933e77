package plan

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/list"
)

// A Watch makes the statements of a table answer with the rows that they change.
type Watch struct {
	// Own is what to read of each row that is inserted or updated, or nil. Its Sign and From are not used.
	Own *Capture
	// Deletes are what a delete does, here and through foreign keys. They read the relation deleted.
	Deletes []Capture
}

// A Capture is some changed rows in a statement's answer: whether another transaction may have
// come between, which makes them doubtful, and then an array for each of Columns, or NULLs for no rows.
type Capture struct {
	// Table is the caller's number for the table of the rows.
	Table int
	// Sign is 1 for rows that have come, and -1 for rows that have gone. An update gives one of each.
	Sign int
	// Columns are expressions over the row t, which From defines.
	Columns []string
	From    string
}

// SetWatches gives the watches of the next plans, by table.
func (p *Planner) SetWatches(watches map[uint32]*Watch) {
	for _, known := range p.profiles {
		if known.watch != watches[known.Table.OID] {
			clear(p.profiles)
		}
	}
	p.watches = watches
}

// Truncates reports whether the step empties its table.
func (s *Step) Truncates() bool { return s.shape != nil && s.shape.form == truncate }

// A change is one kind of write, by the name of its WITH query.
type change string

const (
	inserted change = "inserted"
	updated  change = "updated"
	deleted  change = "deleted"
)

func (b *builder) watches(kind change) bool {
	return b.watch != nil && (kind == deleted || b.watch.Own != nil)
}

// ending follows a WITH, and ends the statement with a write.
func (b *builder) ending(kind change, write string) string {
	if b.watches(kind) {
		return b.clause(kind, write) + b.answer("NULL")
	}
	return " " + write
}

// clause adds a write to a WITH. It returns some columns, and those that a watch needs.
func (b *builder) clause(kind change, write string, returned ...string) string {
	if b.watches(kind) {
		returned = append(returned, b.capture(kind)...)
	}
	if len(returned) > 0 {
		write += " RETURNING " + strings.Join(returned, ", ")
	}
	return ", " + string(kind) + " AS (" + write + ")"
}

// capture adds the rows of a write to the answer, and returns what the write must return for that.
func (b *builder) capture(kind change) (returned []string) {
	if kind == deleted {
		for _, c := range b.watch.Deletes {
			b.Captures = append(b.Captures, c)
			b.gathered = append(b.gathered, "SELECT false, "+arrays(c.Columns, "")+" FROM "+c.From)
		}
		return []string{"t.*"}
	}
	own := b.watch.Own
	var news, olds []string
	for i, column := range own.Columns {
		returned = append(returned, fmt.Sprintf("%s AS w%d", column, i))
		news, olds = append(news, fmt.Sprint("b.w", i)), append(olds, fmt.Sprint("o.w", i))
	}
	b.Captures = append(b.Captures, Capture{Table: own.Table, Sign: 1, Columns: own.Columns})
	if kind == inserted {
		b.gathered = append(b.gathered, "SELECT false, "+arrays(news, "")+" FROM inserted b")
		return returned
	}
	// The query still sees each row as it was before the statement. That is the version which the
	// write replaced unless, as its xmax then shows, another transaction has changed it in between.
	b.Captures = append(b.Captures, Capture{Table: own.Table, Sign: -1, Columns: own.Columns})
	before := "SELECT t.xmax AS ender, " + strings.Join(returned, ", ") + " FROM " + b.Table.Name.SQL() + " AS t WHERE " + b.equalKeys()
	b.gathered = append(b.gathered, "SELECT false, "+arrays(news, "")+", bool_or(o.ender <> (SELECT pg_current_xact_id()::xid)), "+
		arrays(olds, " FILTER (WHERE o.ender IS NOT NULL)")+" FROM updated b LEFT JOIN LATERAL ("+before+" OFFSET 0) o ON true")
	return append(returned, b.each(", ", b.Key, func(i int) string { return fmt.Sprintf("%s AS c%d", b.stored(i), i) }))
}

func arrays(columns []string, filter string) string {
	return strings.Join(list.Map(columns, func(column string) string { return "array_agg(" + column + ")" + filter }), ", ")
}

// answer follows a WITH, and gives the row that [Statement.Captures] describes.
func (b *builder) answer(missing string) string {
	var sources []string
	for n, query := range b.gathered {
		sources = append(sources, fmt.Sprintf("(%s) g%d", query, n))
	}
	return " SELECT (" + missing + ")::text, * FROM " + strings.Join(sources, ", ")
}
