package yamlconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lockstep/lockstep/internal/setting"
)

// A File remembers where each setting was written.
type File struct {
	name  string
	lines []string
	// places is keyed by dotted path, so a key that has dots is found whether or
	// not the fault's path splits it.
	places map[string]*place
}

// A place is one setting as it was written.
type place struct {
	path []string
	// key is the value itself for an element of a list.
	key, value *yaml.Node
	// inMap is set if the user chose the key.
	inMap    bool
	language language

	// text is a scalar with its variables replaced. For each of its bytes, origins
	// has the offset in value.Value that it came from.
	text    string
	origins []int
	secrets []secret
}

func (f *File) add(path []string, key, value *yaml.Node) *place {
	at := &place{path: path, key: key, value: resolve(value)}
	f.places[strings.Join(path, ".")] = at
	return at
}

// Equal reports whether two files have the same settings, whatever their comments and layout.
func (f *File) Equal(other *File) bool {
	if f == nil || other == nil {
		return f == other
	}
	return maps.EqualFunc(f.places, other.places, func(a, b *place) bool {
		return a.text == b.text && a.value.Value == b.value.Value && a.value.ShortTag() == b.value.ShortTag()
	})
}

// Locate rewrites each *[setting.Error] in err, which may be joined, as
//
//	file:line:column: tables[0].where: problem
//
// A setting that the file does not have is shown at the nearest key around it.
// Where a problem quotes a value that the setting took from the environment, the
// variable's name replaces it. Other errors pass through, as all do for a nil File.
func (f *File) Locate(err error) error {
	if _, ok := errors.AsType[*setting.Error](err); !ok || f == nil {
		return err
	}
	return errors.Join(f.locateAll(err, nil)...)
}

// locateAll looks inside wrappers too. Their words give way to the place, but
// [errors.Is] still sees the outermost.
func (f *File) locateAll(err, wrapper error) (located []error) {
	for _, each := range setting.Split(err) {
		known, ok := errors.AsType[*setting.Error](each)
		if _, done := errors.AsType[*fault](each); done || !ok {
			located = append(located, each)
		} else if inner := errors.Unwrap(each); inner != nil {
			located = append(located, f.locateAll(inner, cmp.Or(wrapper, each))...)
		} else {
			located = append(located, f.locate(*known, wrapper))
		}
	}
	return located
}

func (f *File) locate(known setting.Error, wrapper error) error {
	located := &fault{file: f.name, setting: &known, cause: wrapper}
	for depth := len(known.Path); depth >= 0; depth-- {
		at, ok := f.places[strings.Join(known.Path[:depth], ".")]
		if !ok {
			continue
		}
		switch {
		case at.value.Kind != yaml.ScalarNode:
			located.position = positionOf(at.key)
		case known.Line > 0:
			located.position = f.within(at.value, at.origin(known.Line, known.Column))
		default:
			located.position = positionOf(at.value)
		}
		if depth > 0 || len(known.Path) == 0 {
			known.Problem = f.redact(at.path, known.Problem)
		}
		break
	}
	return located
}

// redact hides the secrets of the settings at and under path.
func (f *File) redact(path []string, problem string) string {
	var secrets []secret
	for _, at := range f.places {
		if len(at.path) >= len(path) && slices.Equal(at.path[:len(path)], path) {
			secrets = append(secrets, at.secrets...)
		}
	}
	// The longest goes first, since it may contain another.
	slices.SortFunc(secrets, func(a, b secret) int {
		return cmp.Or(len(b.text)-len(a.text), strings.Compare(a.reference, b.reference))
	})
	for _, s := range slices.Compact(secrets) {
		problem = s.redact(problem)
	}
	return problem
}

// A fault is a setting's error with its place in the file.
type fault struct {
	file string
	// position is zero for a file that cannot be read.
	position
	// cause, if set, is the error that this one stands in for.
	cause   error
	setting *setting.Error
}

func (f *File) faultAt(at position, path []string, problem string) error {
	return &fault{file: f.name, position: at, setting: &setting.Error{Path: path, Problem: problem}}
}

func (f *fault) Error() string {
	where := f.file
	if f.line > 0 {
		where += fmt.Sprintf(":%d:%d", f.line, f.column)
	}
	var name string
	for _, part := range f.setting.Path {
		if _, err := strconv.Atoi(part); err == nil {
			name += "[" + part + "]"
		} else {
			name += "." + part
		}
	}
	if name != "" {
		where += ": " + strings.TrimPrefix(name, ".")
	}
	return where + ": " + f.setting.Problem
}

func (f *fault) Unwrap() error        { return f.setting }
func (f *fault) Is(target error) bool { return errors.Is(f.cause, target) }
