package mapping

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
)

// needs is a set of the things that an expression reads. The topic is not among
// them, as every record has one that means the same.
type needs uint16

const (
	needsValue needs = 1 << iota
	// needsAllOfValue comes with needsValue, if the value is read whole.
	needsAllOfValue
	needsItem
	needsEnvelope
	needsKey
	// needsKeyField comes with needsKey, if the key is read as an object.
	needsKeyField
	// needsKeyWrapper comes with needsKeyField, if that is Kafka Connect's schema or payload.
	needsKeyWrapper
	needsHeaders
	// needsPosition is what differs between a write and its later delete.
	needsPosition
)

func needsOf(path expr.Path) needs {
	whole := len(path.Fields) == 0
	switch path.Variable {
	case "value":
		if whole {
			return needsValue | needsAllOfValue
		}
		return needsValue
	case "key":
		if whole {
			return needsKey
		}
		if first := path.Fields[0]; first.Matches("schema") || first.Matches("payload") {
			return needsKey | needsKeyField | needsKeyWrapper
		}
		return needsKey | needsKeyField
	case "item", "index":
		return needsItem
	case "op", "before", "source":
		return needsEnvelope
	case "headers", "partition":
		return needsHeaders
	case "offset", "timestamp":
		return needsPosition
	}
	return 0
}

// A formula is the expression of one setting.
type formula struct {
	*expr.Expr
	// setting is the path within the entry, such as columns.total.
	setting []string
	reads   []expr.Path
	needs   needs
	source  string
	// conceals is what it masks or hashes.
	conceals []expr.Path
}

func compileFormula(source string, setting ...string) (*formula, error) {
	compiled, err := expr.Compile(source)
	if err != nil {
		return nil, err
	}
	f := &formula{Expr: compiled, setting: setting, reads: compiled.Reads(), source: source, conceals: compiled.Concealed()}
	for _, path := range f.reads {
		f.needs |= needsOf(path)
	}
	return f, nil
}

// uses reports whether f is set, and reads any of n.
func (f *formula) uses(n needs) bool { return f != nil && f.needs&n != 0 }

// answeredBy reports whether value has every part that f reads of the value.
func (f *formula) answeredBy(value record.Value) bool {
	return !slices.ContainsFunc(f.reads, func(path expr.Path) bool {
		if path.Variable != "value" {
			return false
		}
		at := &value
		for _, field := range path.Fields {
			if at.Kind == record.JSON {
				break
			}
			var err error
			if at, err = field.In(at.Items); at == nil {
				// A choice between two is for the evaluation to reject.
				return err == nil
			}
		}
		return at.Kind == record.Absent
	})
}

// column returns the name of the column that f fills, as it is written.
func (f *formula) column() string { return f.setting[len(f.setting)-1] }

// prepare sees that f may run, and decodes the key only now that f needs it.
func (m *Mapper) prepare(e *entry, f *formula) (err error) {
	if m.spent > maxRecordCost {
		return tooCostly()
	}
	if f.needs&needsAllOfValue != 0 && !f.Plain() && m.change.incomplete {
		return unavailable("a part of the value")
	}
	if f.needs&needsKey != 0 {
		var key *record.Value
		key, err = m.message.keyFor(e, e.needs&needsKeyField != 0)
		m.scope.Key = *key
	}
	return err
}

func (m *Mapper) eval(e *entry, f *formula) (v record.Value, err error) {
	err = m.evalInto(&v, e, f)
	return v, err
}

func (m *Mapper) evalInto(dst *record.Value, e *entry, f *formula) error {
	err := m.prepare(e, f)
	if err == nil {
		err = f.EvalInto(dst, &m.scope)
		m.spent += m.scope.Spent()
	}
	return f.blame(err)
}

// passes tests the entry's where, if it has one.
func (m *Mapper) passes(e *entry) (bool, error) {
	if e.where == nil {
		return true, nil
	}
	return m.test(e, e.where)
}

func (m *Mapper) test(e *entry, condition *formula) (ok bool, err error) {
	if err = m.prepare(e, condition); err == nil {
		ok, err = condition.Test(&m.scope)
		m.spent += m.scope.Spent()
	}
	return ok, condition.blame(err)
}

// blame names f's setting in a rejection.
func (f *formula) blame(err error) error {
	if err == nil {
		return nil
	}
	return rejects.Within(strings.Join(f.setting, "."), err)
}
