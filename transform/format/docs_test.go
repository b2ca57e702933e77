package format_test

import (
	"encoding/hex"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/yamltest"
	"github.com/lockstep/lockstep/integration/harness/registry"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/transform/format"
)

// TestManual runs each section's configuration, with its files, on its records.
func TestManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/formats.md")
	if err != nil {
		t.Fatal(err)
	}
	server := registry.New(t, registry.Options{Authorization: "Basic bG9ja3N0ZXA6c2VjcmV0"})
	t.Setenv("REGISTRY_URL", server.URL)
	t.Setenv("REGISTRY_PASSWORD", "secret")
	blocks := regexp.MustCompile("(?s)```(\\w+) ?([\\w.]*)\n(.*?)```")
	tables := regexp.MustCompile(`(?m)^\| Record( in hex)? \| Value \|\n.*\n((?:\|.*\n)+)`)

	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			dir, path := t.TempDir(), ""
			for _, block := range blocks.FindAllStringSubmatch(section, -1) {
				if block[1] == "yaml" {
					path = writeFile(t, dir, "lockstep.yaml", block[3])
				} else {
					writeFile(t, dir, block[2], block[3])
				}
			}
			config := yamltest.Load[struct {
				Format format.Config `yaml:"format"`
			}](t, path)
			d := valueDecoder(t, config.Format)
			if config.Format.Value == format.Registry {
				expect(t, d, framed(server.Add(t, "s", registry.Avro, `"int"`), "\x02"), "1")
				return
			}
			table := tables.FindStringSubmatch(section)
			if table == nil {
				t.Fatal("the section has no records")
			}
			for row := range strings.Lines(table[2]) {
				checkManualRow(t, d, row, table[1] != "")
			}
		})
	}
}

func checkManualRow(t *testing.T, d format.Decoder, row string, inHex bool) {
	cells := strings.Split(row, "`")
	data, want := []byte(cells[1]), cells[3]
	if inHex {
		var err error
		if data, err = hex.DecodeString(strings.ReplaceAll(cells[1], " ", "")); err != nil {
			t.Fatal(err)
		}
	}
	if strings.Contains(cells[2], "rejected") {
		expect(t, d, string(data), "!"+want+":")
	} else if v, err := decode(t.Context(), d, "t", data, nil); err != nil || string(valuetext.AppendJSON(nil, v)) != want {
		t.Errorf("%s: got %s, %v\nwant %s", cells[1], valuetext.AppendJSON(nil, v), err, want)
	}
}
