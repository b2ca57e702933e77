package etl_test

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/etl"
)

const module = "github.com/lockstep/lockstep/"

// layers orders the folders from the top down. A package may import from its own layer and from
// those below. It is in the layer of the longest path that leads to it.
var layers = [][]string{
	{"cmd"},
	{"etl"},
	{"internal/admin"},
	{"internal/replay"},
	{"internal/engine"},
	{"internal/session"},
	{"txsink", "internal/letterstore"},
	{"internal/stage", "internal/sequence", "internal/plan", "internal/catalog", "internal/screen", "internal/rollup"},
	{"transform", "internal/mapping", "internal/kafka"},
	{"internal", "transform/format", "migrations"},
	{"etl/source", "txsink/table", "txsink/deadletter", "transform/format/registry"},
	{"record", "offsets", "internal/setting", "internal/sqlname", "internal/typelabel"},
}

func layerOf(dir string) (layer int, found bool) {
	for ; dir != "."; dir = filepath.Dir(dir) {
		if layer := slices.IndexFunc(layers, func(dirs []string) bool { return slices.Contains(dirs, dir) }); layer >= 0 {
			return layer, true
		}
	}
	return 0, false
}

// productPackages returns the packages by their folders, without those that only serve tests or examples.
func productPackages(t *testing.T) map[string]*build.Package {
	t.Helper()
	packages := map[string]*build.Package{}
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == ".." || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name[0] == '.' || name == "integration" || name == "examples" || name == "testdata" {
			return fs.SkipDir
		}
		if sources, _ := filepath.Glob(filepath.Join(path, "*.go")); len(sources) > 0 {
			packages[strings.TrimPrefix(path, "../")], err = build.ImportDir(path, 0)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

func TestNoImportRunsBackUp(t *testing.T) {
	for dir, p := range productPackages(t) {
		own, found := layerOf(dir)
		if !found {
			t.Errorf("%s is in no layer", dir)
		}
		for _, path := range p.Imports {
			imported, isOurs := strings.CutPrefix(path, module)
			if layer, found := layerOf(imported); isOurs && (!found || layer < own) {
				t.Errorf("%s imports %s, which is not below it", dir, imported)
			}
		}
	}
}

func TestImportablePackagesExportLittle(t *testing.T) {
	const most = 200
	// These aliases stand for internal types, whose methods are a large part of what users call.
	counts := map[string]int{
		"etl.Operations":    reflect.TypeFor[*etl.Operations]().NumMethod(),
		"transform.Message": reflect.TypeFor[*etl.Message]().NumMethod(),
	}
	for dir, p := range productPackages(t) {
		if p.IsCommand() || slices.Contains(strings.Split(dir, "/"), "internal") {
			continue
		}
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			counts[dir] += countExported(file)
		}
	}
	var total int
	for _, count := range counts {
		total += count
	}
	t.Logf("%d exported functions, methods and types: %v", total, counts)
	if total > most {
		t.Errorf("that is more than %d; move what users do not need below internal", most)
	}
}

// countExported counts functions, types and aliases, and the methods of exported types.
func countExported(file *ast.File) (count int) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Name.IsExported() && (node.Recv == nil || isExportedType(node.Recv.List[0].Type)) {
				count++
			}
			return false
		case *ast.TypeSpec:
			if node.Name.IsExported() {
				count++
			}
		}
		return true
	})
	return count
}

func isExportedType(receiver ast.Expr) bool {
	for node := range ast.Preorder(receiver) {
		if name, ok := node.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}
