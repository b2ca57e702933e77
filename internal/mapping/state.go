package mapping

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

// An entryState is an entry with what one Mapper remembers of its tables.
type entryState struct {
	*entry
	names    memo[string, sqlname.Name]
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
		m.current = m.all[key]
		if m.current == nil {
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
func (m *Mapper) tableName(es *entryState) (sqlname.Name, error) {
	if es.nameFrom == nil {
		return es.name, nil
	}
	// A name that depends on the topic alone is computed once for each.
	text, byTopic := m.message.Topic, es.nameFrom.needs == 0
	if byTopic {
		if name, found := es.names.get(text); found {
			return name, nil
		}
	}
	v, err := m.eval(es.entry, es.nameFrom)
	switch {
	case err != nil:
		return sqlname.Name{}, err
	case v.Kind != record.String:
		return sqlname.Name{}, record.Rejectf(codeTableName, "name_from gives %s, not the name of a table", v.Kind)
	case byTopic:
		return es.admit(text, v.Text)
	}
	return es.allowed(v.Text)
}

func (e *entry) allows(name sqlname.Name) bool {
	return e.allow != nil && e.allow.MatchString(name.String())
}

// allowed parses a table's name, and tests it against allow.
func (es *entryState) allowed(text string) (sqlname.Name, error) {
	if name, found := es.names.get(text); found {
		return name, nil
	}
	return es.admit(text, text)
}

// admit is allowed for a name not seen before, which it remembers under key.
func (es *entryState) admit(key, text string) (sqlname.Name, error) {
	name, err := sqlname.ParseName(strings.Clone(text))
	if err != nil {
		return sqlname.Name{}, record.Rejectf(codeTableName, "%.300s", err)
	}
	if !es.allows(name) {
		return sqlname.Name{}, record.Rejectf(codeTableName, "the table %s does not match allow, which is %s", name, es.spec.Allow)
	}
	es.names.put(strings.Clone(key), name)
	return name, nil
}

// binding returns the entry's binding to a table as it is now.
func (m *Mapper) binding(es *entryState, name sqlname.Name) (*binding, error) {
	target, err := m.tables.Target(m.message.ctx, es.index, name)
	if err != nil {
		return nil, err
	}
	return m.bindAndFollow(es, name, target)
}

func (m *Mapper) bindAndFollow(es *entryState, name sqlname.Name, target *relation.Target) (*binding, error) {
	b, err := m.bindTo(es, target)
	if err != nil || !es.remembers {
		return b, err
	}
	return m.follow(es, name, b)
}

func (m *Mapper) bindTo(es *entryState, target *relation.Target) (*binding, error) {
	if b, found := es.bindings.get(target); found {
		return b, nil
	}
	b, err := bind(es.entry, target)
	if err != nil {
		return nil, fmt.Errorf("table %s does not fit the configuration; change one of them: %w",
			target.Table.Name, setting.Under(err, "tables", strconv.Itoa(es.index)))
	}
	if es.allow == nil {
		// With one table, the other bindings are to versions that are gone.
		clear(es.bindings.all)
	}
	b.objectSchema = func() *record.Schema { return m.schemaAt(es.object) }
	es.bindings.put(target, b)
	return b, nil
}

// lacksTable reports whether err says that the entry has yet to create a table.
func (e *entry) lacksTable(err error) bool {
	return err != nil && e.spec.Create && errors.Is(err, relation.ErrNoTable) && !errors.Is(err, relation.ErrVanished)
}
