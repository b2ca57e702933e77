// Package setting words the faults of a configuration, so that the YAML loader
// can trace each one to its line.
package setting

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// An Error is a fault in one setting.
type Error struct {
	// Path leads to the setting by its YAML keys and list indexes.
	Path []string
	// Line and Column, from 1, point into the setting's own text, such as an
	// expression. They are 0 if the fault has no such place.
	Line, Column int
	Problem      string
}

// Errorf returns an [Error] for the setting at a dotted path.
func Errorf(path, format string, args ...any) error {
	return &Error{Path: strings.Split(path, "."), Problem: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return strings.Join(e.Path, ".") + ": " + e.Problem }

// Under puts path before that of every fault in err, which may be joined.
func Under(err error, path ...string) error {
	var moved []error
	for _, fault := range Split(err) {
		inner := Error{Problem: fault.Error()}
		if known, ok := errors.AsType[*Error](fault); ok {
			inner = *known
		}
		inner.Path = slices.Concat(path, inner.Path)
		moved = append(moved, &inner)
	}
	return errors.Join(moved...)
}

// Split undoes [errors.Join], at any depth.
func Split(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	// An error with several %w has words of its own, which its parts would lose.
	if !ok || len(joined.Unwrap()) == 0 || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var faults []error
	for _, inner := range joined.Unwrap() {
		faults = append(faults, Split(inner)...)
	}
	return faults
}

// Choose checks that *value is among choices. The first is the default.
func Choose[T ~string](path string, value *T, choices ...T) error {
	if *value == "" {
		*value = choices[0]
	}
	if slices.Contains(choices, *value) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return Errorf(path, "%q is not one of %s%s", *value, strings.Join(names, ", "), Suggest(string(*value), names))
}

// Positive gives an unset *value its default, and refuses a negative one.
func Positive[T ~int | ~int64 | ~float64](path string, value *T, fallback T) error {
	if *value == 0 {
		*value = fallback
	}
	if *value >= 0 {
		return nil
	}
	return Errorf(path, "must not be negative")
}

// Suggest returns `; did you mean "x"?` for the name nearest to typed, or
// nothing if none is near.
func Suggest(typed string, names []string) string {
	nearest, limit := "", max(2, len(typed)/3)+1
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); distance < limit {
			nearest, limit = name, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
