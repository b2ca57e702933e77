package letterstore

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// isKey holds if sought is the key of the dead letter.
const isKey = `(sought = key OR key_digest = sha256(int8send("offset") || sought))`

// fromWhere returns FROM and WHERE. Unused fields are left out, so that even a
// prepared statement gets the index that suits the rest.
func fromWhere(store *offsetstore.Store, f deadletter.Filter) (clauses string, args []any) {
	clauses, args = store.SQL(` FROM {schema}.kafka_dead_letters WHERE consumer_group = $1`), []any{store.Group}
	and := func(isSet bool, condition string, arg any) {
		if isSet {
			args = append(args, arg)
			clauses += fmt.Sprintf(" AND "+condition, len(args))
		}
	}
	and(len(f.IDs) > 0, `id = ANY ($%d::bigint[])`, f.IDs)
	and(f.Topic != "", `topic = $%d`, f.Topic)
	and(f.Partition != nil, `partition = $%d`, f.Partition)
	and(f.Code != "", `code = $%d`, f.Code)
	and(f.OlderThan != 0, `rejected_at < (SELECT now() - make_interval(secs => $%d))`, f.OlderThan.Seconds())
	and(f.NewerThan != 0, `rejected_at >= (SELECT now() - make_interval(secs => $%d))`, f.NewerThan.Seconds())
	if f.Redacted {
		clauses += ` AND redacted IS NOT NULL`
	}
	if f.NeedsKafka {
		clauses += ` AND needs_kafka`
	}
	if f.Key != nil {
		and(true, `EXISTS (SELECT FROM unnest($%d::bytea[]) sought WHERE `+isKey+`)`, spellings(*f.Key, `"`))
	}
	sought := spellingsOfAll(f.Containing)
	and(len(sought) > 0, `EXISTS (
		SELECT FROM unnest($%d::bytea[]) sought, unnest(ARRAY[key, value, convert_to(reason, 'UTF8')] || headers) part
		WHERE position(sought IN part) > 0 OR `+isKey+`)`, sought)
	return clauses, args
}

func spellingsOfAll(texts []string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, spellings(text, "")...)
	}
	return all
}

// spellings returns text, and the ways in which common encoders write it in a JSON string, between quotes.
func spellings(text, quote string) [][]byte {
	all, seen := [][]byte{[]byte(text)}, map[string]bool{text: true}
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8.
	plain := string(quoted[1 : len(quoted)-1])
	for _, spelling := range []string{
		plain,
		escape(plain, "<>&", false, `\u%04x`), // Go
		escape(plain, "", true, `\u%04x`),     // Python
		escape(plain, "", true, `\u%04X`),     // Java
		strings.ReplaceAll(escape(plain, "", true, `\u%04x`), "/", `\/`), // PHP
		escape(plain, "<>&'+`", true, `\u%04X`),                          // .NET
	} {
		if spelling = quote + spelling + quote; !seen[spelling] {
			all, seen[spelling] = append(all, []byte(spelling)), true
		}
	}
	return all
}

// escape writes the special characters of text, and optionally all beyond ASCII, by their UTF-16 units.
func escape(text, special string, toASCII bool, format string) string {
	var escaped []byte
	for _, r := range text {
		if !strings.ContainsRune(special, r) && (r < utf8.RuneSelf || !toASCII) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, format, unit)
		}
	}
	return string(escaped)
}
