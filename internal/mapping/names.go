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
func ColumnName(field string) (string, error) {
	if field == "" || strings.ContainsRune(field, 0) || !utf8.ValidString(field) {
		return "", fmt.Errorf("field %.100q cannot name a column", field)
	}
	name := snakeCase(field)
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
