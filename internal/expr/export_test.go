package expr

// FunctionNames lists what can be called by name.
func FunctionNames() []string {
	c := compiler{functions: library()}
	return c.callable()
}
