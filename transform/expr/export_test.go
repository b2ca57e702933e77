package expr

import "slices"

// FunctionNames lists what can be called by name.
func FunctionNames() []string {
	c := compiler{functions: library()}
	return slices.DeleteFunc(c.callable(), func(name string) bool { return name[0] < 'a' })
}
