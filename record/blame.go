package record

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Reject blames a failure on the record, which becomes a dead letter.
//
// An error that is neither a Reject nor made by [Retry] is the operator's: the
// partition holds until the cause is gone.
type Reject struct {
	// Code is one of a few fixed words, such as "invalid_json". It is logged, and
	// labels a metric.
	Code string
	// Detail names the place, the cause and the remedy. It may quote the record,
	// so only the dead letter and a preview show it.
	Detail string
	// Place is the part of Detail that quotes nothing, such as a table and a column.
	Place string
}

// Rejectf returns a [Reject] with a formatted detail.
func Rejectf(code, format string, args ...any) error {
	return &Reject{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// RejectUnavailable returns a [Reject] for a record that needs what is [Unavailable].
func RejectUnavailable(code, what string) error {
	return Rejectf(code,
		"%s is unavailable, as Debezium does not send a large value that is unchanged; set REPLICA IDENTITY FULL on the source table", what)
}

// Excerpt quotes the start of text, which may be long, for a [Reject]'s detail.
// Quoting escapes U+0000 and invalid UTF-8.
func Excerpt(text string) string {
	const most = 60
	for i := range text {
		if i >= most {
			return strconv.Quote(text[:i]) + "..."
		}
	}
	return strconv.Quote(text)
}

// Error leaves out the detail, so that logging a Reject shows no data.
func (r *Reject) Error() string { return "record rejected: " + r.Code }

// Within puts a place, such as a column's name, before the detail of a
// [Reject]. The place must not quote the record. Any other error stays as it is.
func Within(place string, err error) error {
	if reject, ok := errors.AsType[*Reject](err); ok {
		return &Reject{Code: reject.Code, Detail: place + ": " + reject.Detail, Place: strings.TrimSuffix(place+": "+reject.Place, ": ")}
	}
	return err
}

// ErrPassing matches, by [errors.Is], every error made by [Retry].
var ErrPassing = errors.New("passing failure")

// Retry marks err as passing, like a network fault: the record is tried again,
// with back-off and without limit. The text of err is logged.
func Retry(err error) error { return passing{err} }

type passing struct{ error }

func (p passing) Unwrap() error      { return p.error }
func (passing) Is(target error) bool { return target == ErrPassing }
