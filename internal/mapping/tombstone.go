package mapping

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

// Findings keeps what the writes of the topic in hand have shown about its Kafka
// keys, for the deletes that follow in any run. A finding quotes no record.
type Findings interface {
	// Note has a finding stored together with the rows of the record in hand.
	Note(finding string)
	// Noted reports whether to Note it would change nothing. It is cheap.
	Noted(finding string) bool
	// Found reports whether a finding has ever been noted for the topic.
	Found(ctx context.Context, finding string) (bool, error)
}

// A guess is a column of a table's key that a delete without a value takes from
// the Kafka key, though nothing says that it is there. A write has both, so tells.
type guess struct {
	column int
	// wrong and right are the findings. Their text is stored, so must not change.
	wrong, right string
}

func newGuess(b *binding, column int, keyFormat format.Name) guess {
	if keyFormat == format.Auto {
		keyFormat = format.Text
	}
	subject := fmt.Sprintf("%s.%s in %s keys", b.target.Table.Name, b.columnName(column), keyFormat)
	return guess{column: column, wrong: "no " + subject, right: subject}
}

// testGuesses notes whether a tombstone with the Kafka key of the write just
// built would find its row.
func (m *Mapper) testGuesses(d *draft) error {
	if !d.applies(deletion) {
		return nil
	}
	guesses := m.linkOf(d.binding).guesses
	for i := range guesses {
		g := &guesses[i]
		if m.tables.Noted(g.wrong) {
			continue
		}
		guessed, err := m.fromKafkaKey(d.binding, g.column)
		switch {
		case err == nil && m.sameCell(d.binding, g.column, guessed):
			if isWrapped(guessed) {
				m.tables.Note(g.right)
			}
		case err == nil, isReject(err):
			m.tables.Note(g.wrong)
		case errors.Is(err, record.ErrPassing):
			return err
		default:
			// A tombstone holds by itself, until the keys are read in another way.
		}
	}
	return nil
}

// sameCell reports whether v is, for a column, the value that was picked.
func (m *Mapper) sameCell(b *binding, column int, v *record.Value) bool {
	picked, codec := b.picked[column], b.columns[column].codec
	if v.Kind == picked.Kind && v.Text == picked.Text && v.Int == picked.Int && v.Nanos == picked.Nanos && v.Items == nil {
		return true
	}
	want, _ := codec.Append(m.compared[:0], picked) // The write was made of it.
	both, err := codec.Append(want, v)
	m.compared = both
	return err == nil && bytes.Equal(want, both[len(want):])
}

// isWrapped reports whether v seems to hold a key, rather than to be one.
func isWrapped(v *record.Value) bool {
	isArray := v.Kind == record.Array || strings.HasPrefix(v.Text, "[") && jsontext.Value(v.Text).IsValid()
	return isArray || strings.HasPrefix(v.Text, printedKeyPrefix)
}

// checkGuesses refuses the delete just picked, if it took from the Kafka key what
// may not be there. It would find no row, or another's.
func (m *Mapper) checkGuesses(d *draft) error {
	for _, g := range m.linkOf(d.binding).guesses {
		if !d.columns[g.column].guessed {
			continue
		}
		doubt, err := m.doubtOf(g, d.picked[g.column])
		switch {
		case err != nil:
			return err
		case doubt == "":
		case m.change.kind == trailingTombstone:
			// It is skipped: the delete before it has named the row.
			return &record.Reject{Code: codeMissingKey, Detail: doubt}
		default:
			return fmt.Errorf("%s: a delete takes key column %s from the Kafka key, but %s; "+
				"if the Kafka key has that column, say where in columns, such as key, or key.NAME or key[0] under format.key: json; "+
				"if this topic's deletes are not meant for this table, set on_delete: ignore", d.place(), d.columnName(g.column), doubt)
		}
	}
	return nil
}

// doubtOf says why a guess cannot be trusted, or returns "".
func (m *Mapper) doubtOf(g guess, guessed *record.Value) (string, error) {
	if wrong, err := m.tables.Found(m.message.ctx, g.wrong); wrong || err != nil {
		return "an earlier write's Kafka key would not have found its own row", err
	}
	if !isWrapped(guessed) {
		return "", nil
	}
	if right, err := m.tables.Found(m.message.ctx, g.right); right || err != nil {
		return "", err
	}
	return "that is an array or a printed Struct, and no write has shown that the column holds it whole", nil
}
