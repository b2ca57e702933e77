package main

import (
	"context"
	"fmt"
	"os"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/deadletter"
)

type lettersShow struct {
	ID   int64 `arg:"" help:"An id, as list prints it."`
	Raw  bool  `xor:"form" help:"Print only the value, byte for byte unless to a terminal."`
	JSON bool  `xor:"form" help:"Print JSON."`
}

func (*lettersShow) Help() string {
	return `Control characters, and bytes that are not UTF-8, are escaped. A redacted dead letter shows what is kept of its value, as JSON.

Examples:

  lockstep dead-letters show 17
  lockstep dead-letters show 17 --raw > fixed.json`
}

func (c *lettersShow) Run(ctx context.Context, g *Globals) error {
	letter, err := ask(g, func(p *etl.Pipeline) (*deadletter.Letter, error) { return p.DeadLetter(ctx, c.ID) })
	switch {
	case err != nil:
	case c.Raw && term.IsTerminal(int(os.Stdout.Fd())):
		_, err = fmt.Println(show.Text(string(letter.Value)))
	case c.Raw:
		_, err = os.Stdout.Write(letter.Value)
	default:
		err = present(reporting{c.JSON}, newLetterJSON(letter), letterFields(letter))
	}
	return err
}

func letterFields(letter *deadletter.Letter) [][]string {
	text := func(data []byte) string { return sayIf(data == nil, "(null)") + string(data) }
	fields := [][]string{
		{"id", fmt.Sprint(letter.ID)},
		{"partition", letter.String()},
		{"offset", fmt.Sprint(letter.Offset)},
		{"rejected", utcSecond(letter.RejectedAt)},
		{"code", letter.Code},
		{"reason", letter.Reason},
	}
	if letter.Redacted {
		fields = append(fields, []string{"redacted", "yes" + sayIf(letter.NeedsKafka, "; it can be retried only while Kafka has the record")})
	}
	if letter.Timestamp != nil {
		fields = append(fields, []string{"timestamp", letter.Timestamp.UTC().Format(time.RFC3339Nano)})
	}
	for _, header := range letter.Headers {
		fields = append(fields, []string{"header", header.Key + ": " + text(header.Value)})
	}
	return append(fields, []string{"key", text(letter.Key)}, []string{"value", text(letter.Value)})
}

type letterJSON struct {
	deadletter.Summary
	Timestamp *time.Time   `json:"timestamp"`
	Headers   []headerJSON `json:"headers"`
	Key       *bytesJSON   `json:"key"`
	Value     *bytesJSON   `json:"value"`
}

type headerJSON struct {
	Key   *bytesJSON `json:"key"`
	Value *bytesJSON `json:"value"`
}

// bytesJSON is text where that loses nothing, and base64 otherwise.
type bytesJSON struct {
	Text   *string `json:"text,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
}

func newLetterJSON(letter *deadletter.Letter) letterJSON {
	headers := list.Map(letter.Headers, func(h record.Header) headerJSON {
		return headerJSON{newBytesJSON([]byte(h.Key)), newBytesJSON(h.Value)}
	})
	return letterJSON{letter.Summary, letter.Timestamp, headers, newBytesJSON(letter.Key), newBytesJSON(letter.Value)}
}

func newBytesJSON(data []byte) *bytesJSON {
	switch {
	case data == nil:
		return nil
	case utf8.Valid(data):
		return &bytesJSON{Text: new(string(data))}
	}
	return &bytesJSON{Base64: data}
}
