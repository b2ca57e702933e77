package expr

import (
	"errors"
	"regexp"
	"strings"

	"github.com/lockstep/lockstep/record"
)

// Confidential starts the source of an expression that has a secret in a string
// literal. Its faults then quote no text, since any may be made from the secret.
const Confidential = "// confidential\n"

// quotation matches text as [rejects.Excerpt] and the package regexp quote it.
var quotation = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"(?:\.\.\.)?|` + "`.*`")

func withoutQuotations(message string) string {
	return quotation.ReplaceAllLiteralString(message, `"…"`)
}

// withoutSource cuts a syntax error where it starts to quote the source.
func withoutSource(message string) string {
	if i := strings.IndexAny(message, `'"`); i >= 0 {
		return message[:i] + "…"
	}
	return message
}

// conceal takes the quotations out of a rejection, and leaves its code.
func conceal(err error) error {
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		return &record.Reject{Code: reject.Code, Detail: withoutQuotations(reject.Detail)}
	}
	return err
}

// concealing returns eval with its rejections concealed.
func concealing(eval evaluator) evaluator {
	return func(s *Scope) (*record.Value, error) {
		v, err := eval(s)
		if err != nil {
			return nil, conceal(err)
		}
		return v, nil
	}
}
