// Unit runs the product's tests that need no server. Its arguments go to go test.
//
// No test is marked. One needs a server if it mentions a package of the harness that can start
// processes, itself or through other declarations of its package's test files.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const (
	module = "github.com/lockstep/lockstep"
	// Every server starts through this package.
	daemon = module + "/integration/harness/daemon"
)

// A listed is a package as go list describes it.
type listed struct {
	ImportPath, Dir           string
	Deps                      []string
	TestGoFiles, XTestGoFiles []string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(flags []string) error {
	packages, err := listPackages()
	if err != nil {
		return err
	}
	startsServers := map[string]bool{daemon: true}
	for _, p := range packages {
		if slices.Contains(p.Deps, daemon) {
			startsServers[p.ImportPath] = true
		}
	}
	var whole []string
	var failures []error
	for _, p := range packages {
		files := slices.Concat(p.TestGoFiles, p.XTestGoFiles)
		if len(files) == 0 || strings.HasPrefix(p.ImportPath, module+"/integration") {
			continue
		}
		unit, others, err := classify(os.DirFS(p.Dir), files, startsServers)
		switch {
		case err != nil:
			return err
		case len(others) == 0:
			whole = append(whole, p.ImportPath)
		case len(unit) > 0:
			failures = append(failures, goTest(flags, "-run", "^("+strings.Join(unit, "|")+")$", p.ImportPath))
		}
	}
	failures = append(failures, goTest(flags, whole...))
	return errors.Join(failures...)
}

func listPackages() ([]listed, error) {
	list := exec.Command("go", "list", "-json=ImportPath,Dir,Deps,TestGoFiles,XTestGoFiles", module+"/...")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, err
	}
	var packages []listed
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
	return packages, nil
}

func goTest(flags []string, args ...string) error {
	test := exec.Command("go", slices.Concat([]string{"test"}, flags, args)...)
	test.Stdout, test.Stderr = os.Stdout, os.Stderr
	return test.Run()
}
