// Package yamlconfig reads a YAML file into a struct, strictly: what it cannot
// take as it was meant, it refuses with the file, the line and the remedy.
//
// A field is a setting if it has a yaml tag; `yaml:",inline"` lifts the settings
// of a struct. The field's type, never YAML's guess, decides how a value is read:
//
//   - A string takes the text as typed, so that no and 1.10 stay what they are.
//     With `path:"true"`, a relative path starts at the file's folder.
//   - A list also takes one value, or several separated by commas.
//   - An [encoding.TextUnmarshaler] takes a single value. A mapping goes to
//     UnmarshalJSON if the type has that, and otherwise to its fields.
//
// In values, ${VAR} and ${VAR:-default} are replaced from the environment, and
// $${ stands for ${. Anchors and merge keys work; top-level keys that start with
// x- are ignored, so that they can hold anchors.
package yamlconfig

import (
	"cmp"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lockstep/lockstep/internal/setting"
)

// Load reads the file at path. Its error joins every fault found, each of which
// wraps a *[setting.Error]. The File is never nil.
func Load[T any](path string, lookupEnv func(string) (string, bool)) (T, *File, error) {
	var config T
	file := &File{name: path, places: map[string]*place{}}
	root, err := file.parse()
	if err != nil {
		return config, file, err
	}
	d := decoder{file: file, lookupEnv: lookupEnv, keys: Keys[T]()}
	d.decode(file.add(nil, root, root), reflect.ValueOf(&config).Elem())
	return config, file, errors.Join(d.faults...)
}

// parse returns the root of the file's one document.
func (f *File) parse() (*yaml.Node, error) {
	data, err := os.ReadFile(f.name)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		problem := "cannot be read: " + cmp.Or(errors.Unwrap(err), err).Error()
		return nil, &fault{file: f.name, setting: &setting.Error{Problem: problem}, cause: err}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	f.lines = strings.Split(text, "\n")

	loader, err := yaml.NewLoader(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, f.syntaxFault(err)
		}
		switch content := document.Content[0]; {
		case blank(content):
		case root != nil:
			return nil, f.faultAt(positionOf(&document), nil,
				"a second document starts here; remove the --- line, or give each pipeline its own file")
		default:
			root = content
		}
	}
	if root == nil {
		return nil, f.faultAt(position{1, 1}, nil, "the file has no settings")
	}
	if budget := maxNodes; overgrown(root, 0, &budget) {
		return nil, f.faultAt(positionOf(root), nil, "the file nests too deeply, or an alias (*name) repeats without end")
	}
	return root, nil
}

// The limits of a document, with its aliases written out.
const (
	maxNodes = 1_000_000
	maxDepth = 100
)

func overgrown(node *yaml.Node, depth int, budget *int) bool {
	*budget--
	return *budget < 0 || depth > maxDepth ||
		slices.ContainsFunc(resolve(node).Content, func(child *yaml.Node) bool { return overgrown(child, depth+1, budget) })
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// plain reports whether node is a scalar without quotes or a block header.
func plain(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle == 0
}

// blank reports whether nothing was written where node stands.
func blank(node *yaml.Node) bool { return null(node) && node.Value == "" }

func null(node *yaml.Node) bool { return plain(node) && node.Tag == "!!null" }
