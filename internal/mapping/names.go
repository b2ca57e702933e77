package mapping

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/sqlname"
)

// systemColumns are the names that Postgres keeps for itself in every table.
var systemColumns = [...]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// ColumnName returns the snake-cased name of a new column for a field: user_id
// for userId. Only case and underscores change, so the field always matches the
// column. A name that Postgres would cut is an error, which quotes the field.
func ColumnName(field string) (string, error) { return columnName(field, snakeCase(field)) }

// newColumnName is [ColumnName], unless exact is set: the column of a source table
// keeps its name, except where the entry's settings call it by the other.
func (e *entry) newColumnName(field string, exact bool) (string, error) {
	snake := snakeCase(field)
	isSnake := func(written string) bool { return identifier(written) == snake }
	if !exact || slices.ContainsFunc(e.spec.Key, isSnake) || isSnake(e.spec.Version) || e.readingOf(snake) != "" {
		return columnName(field, snake)
	}
	return columnName(field, field)
}

func columnName(field, name string) (string, error) {
	if field == "" || strings.ContainsRune(field, 0) || !utf8.ValidString(field) {
		return "", fmt.Errorf("field %.100q cannot name a column", field)
	}
	if slices.Contains(systemColumns[:], name) {
		name += "_"
	}
	if len(name) > sqlname.MaxNameLength {
		return "", fmt.Errorf("field %.100q needs a column name longer than the %d bytes that Postgres keeps", field, sqlname.MaxNameLength)
	}
	return name, nil
}

func snakeCase(name string) string {
	var snake strings.Builder
	runes := []rune(name)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) {
			previous := runes[i-1]
			endsAcronym := unicode.IsUpper(previous) && i+1 < len(runes) && unicode.IsLower(runes[i+1])
			if unicode.IsLower(previous) || unicode.IsDigit(previous) || endsAcronym {
				snake.WriteByte('_')
			}
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return snake.String()
}
