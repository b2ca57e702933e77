package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

var testName = regexp.MustCompile(`^(Test|Example|Fuzz)`)

// server stands for every package that can start one. No declaration can have this name.
const server = "a server"

// mentions has the names that each top-level declaration uses. A method counts as a part of its type.
type mentions map[string][]string

// classify splits the tests in the files of one package into those that need no server, and the others.
// It goes by names alone, so a local name that hides a helper's can put a test among the others.
func classify(dir fs.FS, files []string, startsServers map[string]bool) (unit, others []string, err error) {
	graph := mentions{}
	var tests []string
	for _, name := range files {
		source, err := fs.ReadFile(dir, name)
		if err != nil {
			return nil, nil, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return nil, nil, err
		}
		servers := serverImports(file, startsServers)
		for _, declaration := range file.Decls {
			graph.add(declaration, servers)
			if f, ok := declaration.(*ast.FuncDecl); ok && isTest(f) {
				tests = append(tests, f.Name.Name)
			}
		}
	}
	for _, test := range tests {
		if graph.reachesServer(test, map[string]bool{}) {
			others = append(others, test)
		} else {
			unit = append(unit, test)
		}
	}
	return unit, others, nil
}

func isTest(f *ast.FuncDecl) bool {
	return f.Recv == nil && f.Name.Name != "TestMain" && testName.MatchString(f.Name.Name)
}

// serverImports returns the names by which a file knows the packages that start servers.
func serverImports(file *ast.File, startsServers map[string]bool) map[string]bool {
	names := map[string]bool{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		name := path.Base(imported)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		names[name] = startsServers[imported]
	}
	return names
}

func (m mentions) add(declaration ast.Decl, servers map[string]bool) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		name := d.Name.Name
		if d.Recv != nil {
			name = namesIn(d.Recv.List[0].Type, nil)[0]
		}
		m[name] = append(m[name], namesIn(d, servers)...)
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			switch s := spec.(type) {
			case *ast.TypeSpec:
				m[s.Name.Name] = append(m[s.Name.Name], namesIn(s, servers)...)
			case *ast.ValueSpec:
				for _, name := range s.Names {
					m[name.Name] = append(m[name.Name], namesIn(s, servers)...)
				}
			}
		}
	}
}

// namesIn returns the names in a node, but for those that follow a dot.
func namesIn(node ast.Node, servers map[string]bool) (names []string) {
	ast.Inspect(node, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			if qualifier, ok := n.X.(*ast.Ident); ok && servers[qualifier.Name] {
				names = append(names, server)
			}
			names = append(names, namesIn(n.X, servers)...)
			return false
		case *ast.Ident:
			names = append(names, n.Name)
		}
		return true
	})
	return names
}

func (m mentions) reachesServer(name string, seen map[string]bool) bool {
	if seen[name] {
		return false
	}
	seen[name] = true
	for _, next := range m[name] {
		if next == server || m.reachesServer(next, seen) {
			return true
		}
	}
	return false
}
