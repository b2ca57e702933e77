package format_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
)

func open(t testing.TB, c format.Config) *format.Set {
	t.Helper()
	set, err := format.Open(c)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func valueDecoder(t testing.TB, c format.Config) format.Decoder {
	t.Helper()
	return open(t, c).Decoder(c.Value, format.ValuePart)
}

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// show spells a value so that its kinds are plain: 1 is an Int, #1 a Number.
func show(v record.Value) string {
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		if items[i] = show(item); v.Kind == record.Object {
			items[i] = item.Name + ":" + items[i]
		}
	}
	if v.Kind == record.Date || v.Kind == record.Timestamp {
		if word, found := map[int64]string{record.Infinity: "infinity", record.NegativeInfinity: "-infinity"}[v.Int]; found {
			return word
		}
	}
	length := time.Duration(v.Int)*time.Microsecond + time.Duration(v.Nanos)
	switch v.Kind {
	case record.Bool:
		return strconv.FormatBool(v.Int == 1)
	case record.Int:
		return strconv.FormatInt(v.Int, 10)
	case record.Number:
		return "#" + v.Text
	case record.String:
		return strconv.Quote(v.Text)
	case record.Bytes:
		return fmt.Sprintf("x%x", v.Text)
	case record.JSON:
		return "json(" + v.Text + ")"
	case record.Date:
		return time.Unix(v.Int*86400, 0).UTC().Format(time.DateOnly)
	case record.Time:
		return "time(" + length.String() + ")"
	case record.Duration:
		return length.String()
	case record.Timestamp:
		return time.UnixMicro(v.Int).Add(time.Duration(v.Nanos)).UTC().Format(time.RFC3339Nano)
	case record.Object:
		return "{" + strings.Join(items, " ") + "}"
	case record.Array:
		return "[" + strings.Join(items, " ") + "]"
	default:
		return v.Kind.String()
	}
}

// describe spells a schema, with ? after what is optional.
func describe(s *record.Schema) string {
	text := string(s.Type)
	switch {
	case s.Type == record.TypeObject:
		fields := make([]string, len(s.Fields))
		for i, field := range s.Fields {
			fields[i] = field.Name + ":" + describe(field.Schema)
		}
		text = "{" + strings.Join(fields, " ") + "}"
	case s.Type == record.TypeArray:
		text = "[" + describe(s.Element) + "]"
	case s.Precision > 0:
		text += fmt.Sprintf("(%d,%d)", s.Precision, s.Scale)
	case s.Length > 0:
		text += fmt.Sprintf("(%d)", s.Length)
	}
	if s.Optional {
		text += "?"
	}
	return text
}

// expect checks what data decodes to. A want that starts with ! is a part of
// the code or the detail of a rejection.
func expect(t *testing.T, d format.Decoder, data, want string, headers ...record.Header) {
	t.Helper()
	v, err := decode(t.Context(), d, "t", []byte(data), headers)
	reject, _ := errors.AsType[*record.Reject](err)
	cause, wantsReject := strings.CutPrefix(want, "!")
	switch {
	case reject != nil:
		if got := reject.Code + ": " + reject.Detail; !wantsReject || !strings.Contains(got, cause) || !utf8.ValidString(got) {
			t.Errorf("%.200q\n got !%s\nwant %s", data, got, want)
		}
	case err != nil:
		t.Errorf("%.200q: %v", data, err)
	case show(v) != want:
		t.Errorf("%.200q\n got %.2000s\nwant %.2000s", data, show(v), want)
	}
}

// expectFailure checks that data is not rejected, but waits.
func expectFailure(t *testing.T, d format.Decoder, data string, passing bool, want string) {
	t.Helper()
	_, err := decode(t.Context(), d, "t", []byte(data), nil)
	_, rejected := errors.AsType[*record.Reject](err)
	if err == nil || rejected || errors.Is(err, record.ErrPassing) != passing || !strings.Contains(err.Error(), want) || quotesSecret(err) {
		t.Errorf("got %v\nwant passing=%t, %s", err, passing, want)
	}
}

// quotesSecret knows one by that word, which is also in the name of a setting.
func quotesSecret(err error) bool {
	return strings.Contains(strings.ReplaceAll(err.Error(), "client_secret", ""), "secret")
}

func expectSchema(t *testing.T, d format.Decoder, want string) {
	t.Helper()
	if got := describe(cmp.Or(d.Schema(), &record.Schema{Type: "none"})); got != want {
		t.Errorf("schema\n got %s\nwant %s", got, want)
	}
}

// allocated returns about how many bytes f allocates.
func allocated(f func()) uint64 {
	total := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(total)
	before := total[0].Value.Uint64()
	f()
	metrics.Read(total)
	return total[0].Value.Uint64() - before
}

func decode(ctx context.Context, d format.Decoder, topic string, data []byte, headers []record.Header) (v record.Value, err error) {
	if err = d.Decode(ctx, &v, topic, data, headers); err != nil {
		return record.Value{}, err
	}
	return v, nil
}
