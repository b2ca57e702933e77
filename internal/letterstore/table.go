// Package letterstore reads, discards and relays the rows of kafka_dead_letters, which txsink fills.
package letterstore

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

// A Table is one group's dead letters.
type Table struct{ store *offsetstore.Store }

// New returns the dead letters of the store's group.
func New(store *offsetstore.Store) Table { return Table{store} }

const (
	summaryColumns = `id, topic, partition, "offset", code, reason, rejected_at, relayed, redacted IS NOT NULL AS is_redacted, needs_kafka`
	letterColumns  = summaryColumns + `, topic_id, leader_epoch, "timestamp", key, value, headers, redacted`
)

// Counts returns the number of dead letters for each code, the commonest first.
func (t Table) Counts(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	return selectFrom[deadletter.Count](ctx, t, `code, count(*)`, filter, `GROUP BY code ORDER BY 2 DESC, 1`)
}

// List returns up to limit dead letters, the newest first.
func (t Table) List(ctx context.Context, filter deadletter.Filter, limit uint) ([]deadletter.Summary, error) {
	return selectFrom[deadletter.Summary](ctx, t, summaryColumns, filter, fmt.Sprintf(`ORDER BY id DESC LIMIT %d`, limit))
}

// IDs returns the ids of dead letters in offset order.
func (t Table) IDs(ctx context.Context, filter deadletter.Filter) ([]int64, error) {
	return selectFrom[int64](ctx, t, `id`, filter, `ORDER BY topic, partition, "offset", id`)
}

func selectFrom[T deadletter.Count | deadletter.Summary | int64](
	ctx context.Context, t Table, columns string, filter deadletter.Filter, order string,
) ([]T, error) {
	rows := []T{}
	from, args := fromWhere(t.store, filter)
	err := t.store.Reads.SelectContext(ctx, &rows, `SELECT `+columns+from+` `+order, args...)
	return rows, err
}

// Get returns one dead letter, or [txsink.ErrNoLetter].
func (t Table) Get(ctx context.Context, id int64) (*deadletter.Letter, error) {
	from, args := fromWhere(t.store, deadletter.Filter{IDs: []int64{id}})
	rows, _ := t.store.Pool.Query(ctx, `SELECT `+letterColumns+from, args...)
	letter, err := pgx.CollectOneRow(rows, scanLetter)
	if errors.Is(err, pgx.ErrNoRows) {
		err = txsink.ErrNoLetter
	}
	return &letter, err
}

func scanLetter(row pgx.CollectableRow) (deadletter.Letter, error) {
	stored, err := pgx.RowToStructByName[struct {
		deadletter.Letter
		// Parts has names and values by turns.
		Parts [][]byte `db:"headers"`
	}](row)
	for header := range slices.Chunk(stored.Parts, 2) {
		stored.Headers = append(stored.Headers, record.Header{Key: string(header[0]), Value: header[len(header)-1]})
	}
	return stored.Letter, err
}

// Restate gives a dead letter the reason for which it has failed again.
func (t Table) Restate(ctx context.Context, id int64, code, reason string) error {
	return t.store.Transact(ctx, offsetstore.LeaseTimeout, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, t.store.SQL(`UPDATE {schema}.kafka_dead_letters SET code = $3, reason = $4 WHERE consumer_group = $1 AND id = $2`),
			t.store.Group, id, pg.Storable(tx, code), pg.Storable(tx, reason))
		return err
	})
}

// Discard deletes dead letters, and counts them as [Table.Counts] does.
func (t Table) Discard(ctx context.Context, filter deadletter.Filter) ([]deadletter.Count, error) {
	counts := []deadletter.Count{}
	from, args := fromWhere(t.store, filter)
	err := t.store.Reads.SelectContext(ctx, &counts, `
		WITH gone AS (DELETE`+from+` RETURNING code) SELECT code, count(*) FROM gone GROUP BY code ORDER BY 2 DESC, 1`, args...)
	return counts, err
}

// The most that one call of [Table.Relay] takes on, but for a single larger letter.
const (
	relayLetters = 500
	relayBytes   = 8 << 20
)

// Relay hands send the oldest dead letters that are not yet relayed, and marks
// those whose ids it returns, even with an error. It reports whether any were
// waiting. send must return within [offsetstore.LeaseTimeout].
//
// Instances take turns. They lock no row while they send, so a slow topic never
// holds up a batch that replaces a dead letter.
func (t Table) Relay(ctx context.Context, send func([]deadletter.Letter) (sent []int64, err error)) (waiting bool, err error) {
	var unsent error
	err = t.store.Transact(ctx, time.Second, func(tx pgx.Tx) error {
		var ourTurn bool
		err := tx.QueryRow(ctx, t.store.SQL(`
			SELECT pg_try_advisory_xact_lock(hashtextextended($2, 2)), EXISTS (SELECT FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 AND NOT relayed)`),
			t.store.Group, t.store.SQL("{schema}")+t.store.Group).Scan(&ourTurn, &waiting)
		if err != nil || !ourTurn || !waiting {
			return err
		}
		letters, err := t.unrelayed(ctx, tx)
		if err != nil {
			return err
		}
		var sent []int64
		sent, unsent = send(letters)
		_, err = tx.Exec(ctx, t.store.SQL(`
			UPDATE {schema}.kafka_dead_letters SET relayed = true
			WHERE id IN (SELECT id FROM {schema}.kafka_dead_letters WHERE id = ANY ($1::bigint[]) FOR UPDATE SKIP LOCKED)`), sent)
		return err
	})
	return waiting, errors.Join(unsent, err)
}

func (t Table) unrelayed(ctx context.Context, tx pgx.Tx) ([]deadletter.Letter, error) {
	rows, _ := tx.Query(ctx, t.store.SQL(`
		SELECT `+letterColumns+` FROM (
			SELECT *, sum(coalesce(length(key), 0) + coalesce(length(value), 0) + coalesce(length(redacted), 0) + pg_column_size(headers))
				OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
			FROM {schema}.kafka_dead_letters WHERE consumer_group = $1 AND NOT relayed ORDER BY id LIMIT $2
		) oldest WHERE coalesce(bytes_before, 0) < $3 ORDER BY id`), t.store.Group, relayLetters, relayBytes)
	return pgx.CollectRows(rows, scanLetter)
}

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
	var sought [][]byte
	for _, text := range f.Containing {
		sought = append(sought, spellings(text, "")...)
	}
	and(len(sought) > 0, `EXISTS (
		SELECT FROM unnest($%d::bytea[]) sought, unnest(ARRAY[key, value, convert_to(reason, 'UTF8')] || headers) part
		WHERE position(sought IN part) > 0 OR `+isKey+`)`, sought)
	return clauses, args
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
