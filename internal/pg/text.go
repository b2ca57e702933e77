package pg

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// Storable makes any bytes fit a text column of the database behind tx. One that
// is not UTF8 lacks most characters, so there all but ASCII are escaped, as \u65e5.
func Storable(tx pgx.Tx, text string) string {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "\uFFFD")
	if tx.Conn().PgConn().ParameterStatus("server_encoding") == "UTF8" {
		return text
	}
	var ascii strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			ascii.WriteRune(r)
		} else {
			ascii.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return ascii.String()
}
