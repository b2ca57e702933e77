package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/propose"
	"github.com/lockstep/lockstep/etl/source"
)

type initCommand struct {
	Brokers      []string          `required:"" placeholder:"HOST:PORT" help:"Kafka's brokers."`
	Topic        string            `required:"" xor:"topics" placeholder:"TOPIC" help:"The topic to sample."`
	TopicPattern string            `required:"" xor:"topics,table,key" placeholder:"REGEXP" help:"The topics of a Debezium connector, to mirror all its tables."`
	Auth         string            `placeholder:"aws_iam" help:"Sign in to MSK with AWS's usual credentials."`
	Property     map[string]string `short:"X" mapsep:"none" placeholder:"NAME=VALUE" help:"A property of librdkafka, such as security.protocol=SASL_SSL. It can be repeated."`
	Registry     string            `placeholder:"URL" help:"The schema registry, with user:password@ if it needs them."`
	Table        string            `xor:"table" placeholder:"NAME" help:"The table's name. The default comes from the topic's."`
	Group        string            `placeholder:"NAME" help:"The name under which the offsets are kept. The default is the topic's."`
	Key          []string          `xor:"key" placeholder:"FIELD" help:"Keep one row for each value of these fields, or paths such as data.id, by upsert. The default is to insert every record, or under Debezium to follow the source's key."`
	Count        uint16            `default:"1000" placeholder:"N" help:"How many records to sample, from both ends of the topic; 1000 by default."`
	Force        bool              `xor:"writing" help:"Overwrite the files if they exist."`
	DryRun       bool              `xor:"writing" help:"Only print the files."`
}

func (*initCommand) Help() string {
	return `It recognises JSON, Kafka Connect's JSON, a schema registry's framing, and the changes of Debezium (also flattened) and AWS DMS. It finds rows in arrays, lines of JSON and strings. It writes the configuration file, and the CREATE TABLE beside it with the ending .sql. It needs no database. Passwords are not written: the file names variables for them.

Examples:

  lockstep init --brokers localhost:9092 --topic orders
  lockstep init --brokers localhost:9092 --topic-pattern 'shop\..*' -c mirror.yaml
  lockstep init --brokers localhost:9092 --topic orders -X client.id=trial -c trial.yaml`
}

func (c *initCommand) Validate() error {
	if c.Count == 0 {
		return errors.New("--count must be at least 1")
	}
	return nil
}

func (c *initCommand) Run(ctx context.Context, g *Globals) error {
	if err := g.needOneFile(); err != nil {
		return err
	}
	sqlFile := strings.TrimSuffix(g.Config, filepath.Ext(g.Config)) + ".sql"
	if sqlFile == g.Config {
		return misuse{fmt.Errorf("-c names the configuration file, which cannot end in .sql as %s does; end it in .yaml", g.Config)}
	}
	paths := []string{g.Config, sqlFile}
	request := propose.Request{
		Brokers: c.Brokers, Topic: c.Topic, TopicPattern: c.TopicPattern, Auth: source.Auth(c.Auth), Properties: c.Property,
		Registry: c.Registry, Group: c.Group, Table: c.Table, Key: c.Key,
	}
	design, written := request.Propose, "Both files are written. Next"
	if c.TopicPattern != "" {
		// A mirror makes its own tables.
		paths, sqlFile, design, written = paths[:1], "", request.ProposeMirror, "The file is written. Next"
	}
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil && !c.Force && !c.DryRun {
			return misuse{fmt.Errorf("%s exists; choose another name with -c FILE, only print with --dry-run, or overwrite it with --force", path)}
		}
	}
	records, err := request.Sample(ctx, int(c.Count))
	if err != nil {
		return err
	}
	proposal, err := design(ctx, records)
	if err != nil {
		return err
	}
	config, variables := proposal.YAML()
	contents := map[string]string{g.Config: config, sqlFile: proposal.SQL()}
	shown := fmt.Sprintf("From %d records of %s:\n", len(records), c.Topic+c.TopicPattern)
	for _, path := range slices.Backward(paths) {
		shown += display.File(path, contents[path])
		if !c.DryRun {
			if err := c.write(path, contents[path]); err != nil {
				return err
			}
		}
	}

	fmt.Print(shown, display.List("To look at", proposal.Notes))
	if c.DryRun {
		fmt.Println("\nNothing was written.")
	} else {
		fmt.Print(display.List(written, nextSteps(g.Config, sqlFile, variables)))
	}
	return nil
}

func (c *initCommand) write(path, content string) error {
	mode := os.O_EXCL
	if c.Force {
		mode = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

func nextSteps(configFile, sqlFile string, variables []string) (steps []string) {
	for _, name := range variables {
		example := "..."
		if name == propose.DatabaseVariable {
			example = "postgres://user:password@localhost/database"
		}
		if os.Getenv(name) == "" {
			steps = append(steps, "export "+name+"="+example)
		}
	}
	if sqlFile != "" {
		steps = append(steps, fmt.Sprintf(`psql "$%s" -f %s`, propose.DatabaseVariable, shellWord(sqlFile)))
	}
	for _, command := range []string{"check", "preview", "run"} {
		if configFile != defaultConfigFile {
			command += " -c " + shellWord(configFile)
		}
		steps = append(steps, "lockstep "+command)
	}
	return steps
}

func shellWord(text string) string {
	if !strings.ContainsAny(text, " \t\n\"'\\$`&|;<>()*?[]{}#~!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
