package table

// A Rollup is a table that equals a GROUP BY over another at every commit. Its
// expressions are SQL over a row of that other table, and are worked out in UTC.
type Rollup struct {
	// Name is the table that holds the result. The columns of GroupBy are its key.
	Name string `yaml:"name"`
	// Of is the table to follow, which an entry of tables writes.
	Of string `yaml:"of"`
	// Where limits the roll-up to the rows for which it is true.
	Where string `yaml:"where" language:"sql"`
	// GroupBy gives an expression for each column of the key.
	GroupBy map[string]string `yaml:"group_by" language:"sql"`
	// Columns gives count, count(distinct), sum, avg, min or max for each other column.
	Columns map[string]string `yaml:"columns" language:"sql"`
	// Create makes the table, and changes its columns when these change.
	Create bool `yaml:"create"`
}
