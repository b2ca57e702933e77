package mapping

import (
	"slices"

	"github.com/lockstep/lockstep/internal/expr"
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
