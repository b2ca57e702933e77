package yamlconfig_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

func loadSpec(t *testing.T, text, key string) (table.Spec, *yamlconfig.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spec.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return yamlconfig.Load[table.Spec](path, func(name string) (string, bool) {
		value, set := map[string]string{"KEY": key}[name]
		return value, set
	})
}

// evaluate gives the text that a column's expression makes of {n: "1"}, or else its fault.
func evaluate(t *testing.T, source, key string) string {
	t.Helper()
	spec, file, err := loadSpec(t, "columns:\n  c: |-\n    "+strings.ReplaceAll(source, "\n", "\n    "), key)
	if err != nil {
		return "fault: " + err.Error()
	}
	e, err := expr.Compile(spec.Columns["c"])
	if err != nil {
		return "fault: " + file.Locate(setting.Under(err, "columns", "c")).Error()
	}
	v, err := e.Eval(&expr.Scope{Value: record.ObjectValue(record.StringValue("1").Named("n"))})
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		return "fault: " + reject.Detail
	}
	return string(valuetext.AppendText(nil, v))
}

func TestVariableInAStringIsText(t *testing.T) {
	for _, key := range []string{`ab\tcd`, `ab"cd`, `it's`, `end\`, "two\r\nlines", `" + value.n + "`, `"""'''`, "é${KEY}"} {
		for source, want := range map[string]string{
			`"${KEY}"`:                        key,
			`'<${KEY}>' + "\t'"`:              "<" + key + ">\t'",
			`"""a"${KEY}"""`:                  `a"` + key,
			`r"\d${KEY}\w" + r'\'`:            `\d` + key + `\w\`,
			`bR'${KEY}${NONE:-\n}'`:           key + `\n`,
			`b"${KEY}${NONE:-\n}"`:            key + "\n",
			"// it's\n" + `"\"${KEY}$${KEY}"`: `"` + key + "${KEY}",
		} {
			if got := evaluate(t, source, key); got != want {
				t.Errorf("%s with %q: got %q, want %q", source, key, got, want)
			}
		}
	}
	if got := evaluate(t, `"a" + ${KEY} + "b"`, `value.n + "\t"`); got != "a1\tb" {
		t.Errorf("outside a string: got %q", got)
	}
	if got := evaluate(t, `"${KEY}"`, "\xff"); !strings.Contains(got, "KEY is not UTF-8") {
		t.Errorf("bytes: got %q", got)
	}
}

func TestVariableInAStringIsInNoMessage(t *testing.T) {
	for _, key := range []string{`hush"hush(`, `(hush\hush'`, "hush`(hush", "(" + strings.Repeat("hush", 30)} {
		for _, source := range []string{
			`hmac_sha256(value.n "${KEY}")`, `hmac_sha256(value.n, '${KEY})`, `"\q${KEY}"`, `from_hex(upper("${KEY}"))`,
			`value.n.matches("${KEY}")`, `int(value.n + "${KEY}")`, `value.n["${KEY}"]`, `parse_time(value.n, "%F ${KEY}")`,
		} {
			if got := evaluate(t, source, key); !strings.HasPrefix(got, "fault: ") || strings.Contains(strings.ToLower(got), "hush") {
				t.Errorf("%s with %q: %s", source, key, got)
			}
		}
	}
	if got := evaluate(t, `r"\${KEY}" + ruond(1)`, `a"b`); !strings.Contains(got, `:3:23: columns.c: unknown function ruond; did you mean "round"?`) {
		t.Errorf("a fault after the variable: %s", got)
	}
}

func TestEveryExpressionSettingTakesVariablesAsText(t *testing.T) {
	spec, _, err := loadSpec(t, `{name_from: &e '"${KEY}"', where: *e, from: *e, each: *e, delete_when: *e, on_delete: {set: {c: *e}}}`, `"`)
	if err != nil {
		t.Fatal(err)
	}
	for i, source := range []string{spec.NameFrom, spec.Where, spec.From, spec.Each, spec.DeleteWhen, spec.OnDelete.Set["c"]} {
		if !strings.HasSuffix(source, `"\""`) {
			t.Errorf("setting %d is %s", i, source)
		}
	}
}

func TestVariableInAnSQLStringIsText(t *testing.T) {
	spec, _, err := loadSpec(t, "sql: |-\n  -- it's\n  "+`SELECT $q$'$q$, 'a''${KEY}', E'\'${KEY}', "${KEY}", ${KEY}`, `'\"`)
	if want := "-- it's\n" + `SELECT $q$'$q$, 'a''''\"', E'\'''\\"', "'\""", '\"`; err != nil || spec.SQL != want {
		t.Errorf("got %s, %v\nwant %s", spec.SQL, err, want)
	}
}
