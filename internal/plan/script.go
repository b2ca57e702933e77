package plan

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/lockstep/lockstep/internal/relation"
)

var (
	// quoted matches a word, or what may hide a semicolon and needs no counting.
	quoted = regexp.MustCompile(`^(?s:--[^\n]*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|[\pL_][\pL\pN_$]*)`)
	dollar = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
	with   = regexp.MustCompile(`^(?i)with(\s+recursive)?\b`)
)

// Split returns the statements of a script, without its comments.
func Split(sql string) (statements []string) {
	var current strings.Builder
	for _, token := range append(Tokens(sql), ";") {
		if token != ";" {
			current.WriteString(token)
			continue
		}
		if statement := strings.TrimSpace(current.String()); statement != "" {
			statements = append(statements, statement)
		}
		current.Reset()
	}
	return statements
}

// Tokens cuts SQL into words, quoted texts and single characters. A comment becomes a space.
func Tokens(sql string) (tokens []string) {
	for sql != "" {
		token := sql[:tokenLength(sql)]
		sql = sql[len(token):]
		if strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") {
			token = " "
		}
		tokens = append(tokens, token)
	}
	return tokens
}

func tokenLength(sql string) int {
	if token := quoted.FindString(sql); token != "" {
		return len(token)
	}
	if tag := dollar.FindString(sql); tag != "" {
		if body, _, closed := strings.Cut(sql[len(tag):], tag); closed {
			return len(body) + 2*len(tag)
		}
	}
	// Block comments nest.
	for n, depth := 0, 0; strings.HasPrefix(sql, "/*") && n < len(sql); n++ {
		if strings.HasPrefix(sql[n:], "/*") {
			n, depth = n+1, depth+1
		} else if strings.HasPrefix(sql[n:], "*/") {
			if n, depth = n+1, depth-1; depth == 0 {
				return n + 1
			}
		}
	}
	return min(1, len(sql))
}

// withBatch defines the relation batch for a statement. Only a query or a
// change of rows can follow a WITH, so no statement can end the transaction.
func withBatch(statement, source string) string {
	batch := " batch AS (" + source + ")"
	if opening := with.FindString(statement); opening != "" {
		return opening + batch + "," + statement[len(opening):]
	}
	return "WITH" + batch + " " + statement
}

// Script returns the statements of a target in SQL mode, as they are run.
func Script(target *relation.Target) *Statement {
	all := bytes.Repeat(pattern{supplied}, len(target.Table.Columns))
	return newProfile(target).shape(script, 0, all, false).statement(true, "")
}
