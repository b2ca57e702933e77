package expr_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/expr"
)

// blocks returns the text of the reference's code blocks in a language.
func blocks(tb testing.TB, language string) string {
	tb.Helper()
	page, err := os.ReadFile("../../docs/expressions.md")
	if err != nil {
		tb.Fatal(err)
	}
	var text strings.Builder
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(page, -1) {
		text.Write(match[1])
	}
	if text.Len() == 0 {
		tb.Fatalf("the reference has no %s", language)
	}
	return text.String()
}

func TestDocumentedExamples(t *testing.T) {
	s := scopeOf(t, blocks(t, "json"))
	for line := range strings.Lines(blocks(t, "cel")) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " // ")
		if got := outcome(source, s); got != want && (want != "rejected" || !strings.HasPrefix(got, "rejected: ")) {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestDocumentedConfiguration(t *testing.T) {
	settings := regexp.MustCompile(`(?m)^ {4,}\w+: '?(.+?)'?$`).FindAllStringSubmatch(blocks(t, "yaml"), -1)
	if len(settings) == 0 {
		t.Fatal("the configuration has no expressions")
	}
	s := scopeOf(t, blocks(t, "json"))
	for _, match := range settings {
		if _, err := compile(t, match[1]).Eval(s); err != nil {
			t.Errorf("%s: %v", match[1], err)
		}
	}
}

func TestEveryFunctionHasAnExample(t *testing.T) {
	examples := blocks(t, "cel")
	for _, name := range expr.FunctionNames() {
		if !regexp.MustCompile(`\b` + name + `\(`).MatchString(examples) {
			t.Errorf("the reference has no example of %s", name)
		}
	}
}
