package transform

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A lane is an entry with what one Mapper remembers of its tables.
type lane struct {
	*entry
	names    memo[string, table.Name]
	bindings memo[*relation.Target, *binding]
	// writes is the binding to which the record in hand writes, or nil.
	writes *binding
	// move joins the delete of an update's old key to the write of its new one.
	move string
}

// A memo is a cache that forgets everything when it is full. Asking for the same
// key again costs one comparison.
type memo[K comparable, V any] struct {
	all     map[K]*memoized[K, V]
	current *memoized[K, V]
}

type memoized[K comparable, V any] struct {
	key   K
	value V
}

const memoSize = 1024

func (m *memo[K, V]) get(key K) (value V, found bool) {
	if m.current == nil || m.current.key != key {
		if m.current = m.all[key]; m.current == nil {
			return value, false
		}
	}
	return m.current.value, true
}

func (m *memo[K, V]) put(key K, value V) {
	if m.all == nil || len(m.all) == memoSize {
		m.all = map[K]*memoized[K, V]{}
	}
	m.current = &memoized[K, V]{key, value}
	m.all[key] = m.current
}

// place names the entry for a message.
func (e *entry) place() string {
	if e.allow == nil {
		return "table " + e.name.String()
	}
	return "tables." + strconv.Itoa(e.index)
}

// tableName returns the table for the row in scope.
func (m *Mapper) tableName(l *lane) (table.Name, error) {
	if l.nameFrom == nil {
		return l.name, nil
	}
	// A name that depends on the topic alone is computed once for each.
	text, byTopic := m.message.Topic, l.nameFrom.needs == 0
	if byTopic {
		if name, found := l.names.get(text); found {
			return name, nil
		}
	}
	v, err := m.eval(l.entry, l.nameFrom)
	switch {
	case err != nil:
		return table.Name{}, err
	case v.Kind != record.String:
		return table.Name{}, record.Rejectf(codeTableName, "name_from gives %s, not the name of a table", v.Kind)
	case byTopic:
		return l.admit(text, v.Text)
	}
	return l.allowed(v.Text)
}

func (e *entry) allows(name table.Name) bool {
	return e.allow != nil && e.allow.MatchString(name.String())
}

// allowed parses a table's name, and tests it against allow.
func (l *lane) allowed(text string) (table.Name, error) {
	if name, found := l.names.get(text); found {
		return name, nil
	}
	return l.admit(text, text)
}

// admit is allowed for a name not seen before, which it remembers under key.
func (l *lane) admit(key, text string) (table.Name, error) {
	name, err := table.ParseName(strings.Clone(text))
	if err != nil {
		return table.Name{}, record.Rejectf(codeTableName, "%.300s", err)
	}
	if !l.allows(name) {
		return table.Name{}, record.Rejectf(codeTableName, "the table %s does not match allow, which is %s", name, l.spec.Allow)
	}
	l.names.put(strings.Clone(key), name)
	return name, nil
}

// binding returns the lane's binding to a table as it is now.
func (m *Mapper) binding(l *lane, name table.Name) (*binding, error) {
	target, err := m.tables.Target(m.message.ctx, l.index, name)
	if err != nil {
		return nil, err
	}
	return l.bindTo(target)
}

func (l *lane) bindTo(target *relation.Target) (*binding, error) {
	if b, found := l.bindings.get(target); found {
		return b, nil
	}
	b, err := bind(l.entry, target)
	if err != nil {
		return nil, fmt.Errorf("table %s does not fit the configuration; change one of them: %w",
			target.Table.Name, setting.Under(err, "tables", strconv.Itoa(l.index)))
	}
	if l.allow == nil {
		// With one table, the other bindings are to versions that are gone.
		clear(l.bindings.all)
	}
	l.bindings.put(target, b)
	return b, nil
}

// lacksTable reports whether err says that the entry has yet to create a table.
func (e *entry) lacksTable(err error) bool {
	return err != nil && e.spec.Create && errors.Is(err, relation.ErrNoTable)
}
