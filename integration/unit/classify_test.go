package main

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestATestNeedsAServerThroughAnyDeclaration(t *testing.T) {
	dir := fstest.MapFS{
		"rig_test.go": {Data: []byte(`package p
			import pg "harness/postgres"
			func TestMain(m *testing.M) { pg.Main(m) }
			func TestDirect(t *testing.T) { pg.New(t) }
			func open() { pg.New(nil) }
			var shared = sync.OnceFunc(open)
			type rig struct{}
			func (r *rig) start() { open() }`)},
		"more_test.go": {Data: []byte(`package p
			import "harness/registry"
			func TestByHelper(t *testing.T) { open() }
			func TestByVariable(t *testing.T) { shared() }
			func TestByMethod(t *testing.T) { new(rig).start() }
			func TestInProcess(t *testing.T) { registry.New(t).open() }
			func FuzzRecursive(f *testing.F) { again() }
			func again() { again() }`)},
	}
	unit, others, err := classify(dir, []string{"rig_test.go", "more_test.go"}, map[string]bool{"harness/postgres": true})
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"TestInProcess", "FuzzRecursive"}; !slices.Equal(unit, want) {
		t.Errorf("these need no server: %q, want %q", unit, want)
	}
	if want := []string{"TestDirect", "TestByHelper", "TestByVariable", "TestByMethod"}; !slices.Equal(others, want) {
		t.Errorf("these need one: %q, want %q", others, want)
	}
}
