package expr

import (
	"slices"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

// A Field is a constant name in a path. It selects the member of exactly that
// name, or else, as a column does, one that differs in case and underscores.
type Field struct {
	Name string
	// Exact is set for a name in brackets, which selects no other.
	Exact bool
}

// Matches reports whether f may select a member of this name.
func (f Field) Matches(name string) bool {
	return name == f.Name || !f.Exact && sqlname.FoldsAlike(name, f.Name)
}

// Selects reports whether f means the one of members that has this name.
func (f Field) Selects(members []record.Value, name string) bool {
	isExact := func(member record.Value) bool { return member.Name == f.Name }
	return name == f.Name || f.Matches(name) && !slices.ContainsFunc(members, isExact)
}

// In returns the member that f selects, or nil. It rejects a choice between two.
func (f Field) In(members []record.Value) (*record.Value, error) {
	for i := range members {
		if members[i].Name == f.Name {
			return &members[i], nil
		}
	}
	return f.alikeIn(members)
}

// alikeIn is In for members of which none has the exact name.
func (f Field) alikeIn(members []record.Value) (found *record.Value, err error) {
	if f.Exact {
		return nil, nil
	}
	for i := range members {
		if !sqlname.FoldsAlike(members[i].Name, f.Name) {
			continue
		}
		if found != nil {
			return nil, f.ambiguous(found.Name, members[i].Name)
		}
		found = &members[i]
	}
	return found, nil
}

func (f Field) ambiguous(first, second string) error {
	return record.Rejectf("ambiguous_field", "%s and %s both match .%s; say which in brackets, as in [%[1]s]",
		rejects.Excerpt(first), rejects.Excerpt(second), f.Name)
}
