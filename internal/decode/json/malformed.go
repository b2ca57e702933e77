package json

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"

	"github.com/lockstep/lockstep/record"
)

const code = "invalid_json"

// explain rejects a text that the Parser failed on. jsontext words a fault of syntax, which comes before a broken rule.
func explain(text string, broken error) error {
	checker := jsontext.NewDecoder(bytes.NewBufferString(text), jsontext.AllowDuplicateNames(true))
	_, err := checker.ReadValue()
	switch end := int(checker.InputOffset()); {
	case errors.Is(err, io.EOF):
		return record.Rejectf(code, "there is no JSON document, only zero bytes or white space: a tombstone must be a Kafka null")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return record.Rejectf(code, "the JSON document ends early: send each whole in one record, not one line of it")
	case err != nil:
		cause := strings.TrimPrefix(err.Error(), "jsontext: ")
		return record.Rejectf(code, "not JSON in UTF-8: %.300s", strings.ToValidUTF8(cause, "?"))
	case skipSpace(text, end) < len(text):
		return record.Rejectf(code, "text follows the JSON document after byte %d: send one document in each record", end)
	}
	return cmp.Or(broken, record.Rejectf(code, "not JSON in UTF-8"))
}
