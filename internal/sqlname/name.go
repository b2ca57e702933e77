// Package sqlname reads, quotes and compares the names of tables and columns.
package sqlname

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxNameLength is the most bytes that Postgres keeps of a name.
const MaxNameLength = 63

// A Name is a table's name as the catalog spells it. An empty Schema means
// the search path.
type Name struct{ Schema, Table string }

const identifierPattern = `(?:"(?:[^"\x00]|"")+"|[\pL_][\pL\pM\pN_$]*)`

var (
	identifierSyntax = regexp.MustCompile(`^` + identifierPattern + `$`)
	nameSyntax       = regexp.MustCompile(`^(?:(` + identifierPattern + `)\.)?(` + identifierPattern + `)$`)
	bareSyntax       = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

// ParseName reads `table` or `schema.table`, written as in SQL.
func ParseName(text string) (Name, error) {
	parts := nameSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Name{}, fmt.Errorf(`%q is not a table name: write table or schema.table, with double quotes around a part that has other characters than letters, digits and _`, text)
	}
	var name Name
	var err error
	if parts[1] != "" {
		if name.Schema, err = ParseIdentifier(parts[1]); err != nil {
			return Name{}, err
		}
	}
	name.Table, err = ParseIdentifier(parts[2])
	return name, err
}

// ParseIdentifier reads one name written as in SQL: folded to lower case
// unless it is in double quotes.
func ParseIdentifier(text string) (string, error) {
	if !identifierSyntax.MatchString(text) {
		return "", fmt.Errorf(`%q is not an SQL name: put it in double quotes, which YAML writes as '"name"'`, text)
	}
	name := strings.Map(lowerASCII, text)
	if text[0] == '"' {
		name = strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	if len(name) > MaxNameLength {
		return "", fmt.Errorf("%q is longer than the %d bytes that Postgres keeps of a name", text, MaxNameLength)
	}
	return name, nil
}

// lowerASCII folds as Postgres does in a UTF-8 database.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// AppendFolded appends name without its case and underscores. A field matches a
// column, or an attribute, whose name folds alike.
func AppendFolded(dst []byte, name string) []byte {
	for _, r := range name {
		if r != '_' {
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}

// Fold returns name as [AppendFolded] writes it.
func Fold(name string) string { return string(AppendFolded(make([]byte, 0, MaxNameLength), name)) }

// FoldsAlike reports whether [Fold] makes the same of a and b.
func FoldsAlike(a, b string) bool {
	// Most names are told apart by their first letters.
	if a != "" && b != "" && a[0]|b[0] < utf8.RuneSelf && a[0]|' ' != b[0]|' ' && a[0] != '_' && b[0] != '_' {
		return false
	}
	for {
		a, b = strings.TrimLeft(a, "_"), strings.TrimLeft(b, "_")
		if a == "" || b == "" {
			return a == b
		}
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if unicode.ToLower(x) != unicode.ToLower(y) {
			return false
		}
		a, b = a[xSize:], b[ySize:]
	}
}

// Quote returns name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Spell returns name as a configuration file or a message writes it: quoted
// only if [ParseIdentifier] needs that.
func Spell(name string) string {
	if bareSyntax.MatchString(name) {
		return name
	}
	return Quote(name)
}

// SQL returns the name for a statement.
func (n Name) SQL() string { return n.join(Quote) }

// String returns the name for a message. [ParseName] reads it back.
func (n Name) String() string { return n.join(Spell) }

func (n Name) join(write func(string) string) string {
	if n.Schema == "" {
		return write(n.Table)
	}
	return write(n.Schema) + "." + write(n.Table)
}

// Literal quotes text as a string, whatever standard_conforming_strings says.
func Literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
