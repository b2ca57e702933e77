package main

import (
	"cmp"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
)

var update = flag.Bool("update", false, "rewrite the generated files")

const repositoryRoot = "../.."

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func expectGenerated(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if readText(t, path) != want {
		t.Errorf("%s is out of date; run: go test ./cmd/lockstep -update", path)
	}
}

func TestTheSchemaIsCurrent(t *testing.T) {
	schema := yamlconfig.Schema[fileConfig](func(owner reflect.Type, field string) string {
		comment := fieldComment(t, owner, field)
		if comment == "" {
			t.Errorf("%s.%s needs a comment, which editors show", owner, field)
		}
		return inUsersWords(comment, owner, field)
	})
	expectGenerated(t, "lockstep.schema.json", string(schema))
}

func fieldComment(t *testing.T, owner reflect.Type, name string) string {
	folder := filepath.Join(repositoryRoot, strings.TrimPrefix(owner.PkgPath(), "github.com/lockstep/lockstep/"))
	paths, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, path := range paths {
		text := readText(t, path)
		if !strings.Contains(text, owner.Name()+" struct") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.Name == owner.Name() {
				for _, field := range spec.Type.(*ast.StructType).Fields.List {
					if len(field.Names) > 0 && field.Names[0].Name == name {
						return strings.Join(strings.Fields(field.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return ""
}

// forProgrammers matches a sentence that links to Go code, or tells of a hook.
var forProgrammers = regexp.MustCompile(`\. [^.]*(\[[A-Z][\w.]+\]|Hook)[^.]*`)

// inUsersWords puts the keys of the file in the place of the names of fields.
func inUsersWords(comment string, owner reflect.Type, name string) string {
	comment = forProgrammers.ReplaceAllString(comment, "")
	for field := range owner.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		// Inside a sentence, these are words of their own.
		isWord := strings.Contains(" Kafka Postgres SQL CSV URL HTTP ", " "+field.Name+" ")
		switch {
		case field.Name == name:
			comment = regexp.MustCompile(`^`+name+`\b`).ReplaceAllString(comment, "`"+key+"`")
		case !isWord && key != "" && key != "-":
			comment = regexp.MustCompile(`([^.] )`+field.Name+`\b`).ReplaceAllString(comment, "$1`"+key+"`")
		}
	}
	return comment
}

const commandsMarker = "<!-- The rest is generated from the commands' help: go test ./cmd/lockstep -update -->\n"

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	path := filepath.Join(repositoryRoot, "docs/commands.md")
	head, _, _ := strings.Cut(readText(t, path), commandsMarker)
	model := newParser(&commands{}).Model

	// A flag that several commands have alike is described once.
	uses := map[flagRow]int{}
	var shared []flagRow
	var links []string
	for _, command := range model.Leaves(true) {
		links = append(links, fmt.Sprintf("[`%s`](#%s)", command.Path(), strings.ReplaceAll(command.Path(), " ", "-")))
		for _, row := range flagRows(command) {
			uses[row]++
			if uses[row] == 2 {
				shared = append(shared, row)
			}
		}
	}

	var page strings.Builder
	fmt.Fprintf(&page, "%s%s\n%s\n", head, commandsMarker, strings.Join(links, ",\n"))
	page.WriteString("\n## Shared flags\n\nEvery command takes these.\n" + flagTable(flagRows(model.Node)))
	page.WriteString("\nThe commands that take these name them below.\n" + flagTable(shared))
	for _, command := range model.Leaves(true) {
		about, examples := splitHelp(command)
		if len(examples) == 0 {
			t.Errorf("the help of %s has no example", command.Path())
		}
		var own []flagRow
		var named []string
		for _, row := range flagRows(command) {
			switch {
			case uses[row] == 1:
				own = append(own, row)
			case row.group == "":
				named = append(named, "`"+row.usage+"`")
			default:
				named = append(named, "the "+strings.ToLower(row.group))
			}
		}
		var choices []string
		for _, flag := range command.Flags {
			if flag.Required && len(flag.Xor) > 0 {
				choices = append(choices, "`--"+flag.Name+"`")
			}
		}
		if choices != nil {
			about += " It needs " + strings.Join(choices, " or ") + "."
		}
		if named != nil {
			about += " It takes " + strings.Join(slices.Compact(named), ", ") + "."
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s\n%s\n```sh\n%s\n```\n",
			command.Path(), strings.TrimSpace(command.Help+" "+strings.TrimSpace(about)), flagTable(own), strings.Join(examples, "\n"))
	}
	expectGenerated(t, path, page.String())
}

func splitHelp(command *kong.Node) (about string, examples []string) {
	about, block, _ := strings.Cut(command.Detail, "Examples:\n\n")
	for line := range strings.Lines(block) {
		examples = append(examples, strings.TrimSuffix(strings.TrimPrefix(line, "  "), "\n"))
	}
	return strings.ReplaceAll(strings.TrimSpace(about), "$", `\$`), examples
}

type flagRow struct{ usage, help, group string }

func flagRows(command *kong.Node) (rows []flagRow) {
	for _, value := range command.Values() {
		usage, help, group := value.Summary(), value.Help, ""
		if flag := value.Flag; flag != nil {
			usage = flag.String()
			if flag.Required && len(flag.Xor) == 0 {
				help = "Required. " + help
			}
			if flag.Group != nil {
				group = flag.Group.Title
			}
			if len(flag.Envs) > 0 {
				help += " Also `$" + flag.Envs[0] + "`."
			}
		}
		rows = append(rows, flagRow{usage, help, group})
	}
	return rows
}

// flagTable has a table for each group of flags.
func flagTable(rows []flagRow) (table string) {
	slices.SortStableFunc(rows, func(a, b flagRow) int { return strings.Compare(a.group, b.group) })
	for i, row := range rows {
		if i == 0 || row.group != rows[i-1].group {
			table += "\n| " + cmp.Or(row.group, "Flag") + " | Meaning |\n|---|---|\n"
		}
		table += fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(row.usage, "|", `\|`), strings.ReplaceAll(row.help, "|", `\|`))
	}
	return table
}
