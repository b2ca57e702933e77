package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/testfile"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

type testCommand struct {
	Files []string `arg:"" optional:"" name:"file" help:"The files of tests. The default is each *_test.yaml beside the configuration."`
}

func (*testCommand) Help() string {
	return `Each test runs in a transaction that is rolled back, and that empties and locks the pipeline's tables meanwhile. It exits with 1 if a test fails.

Examples:

  lockstep test orders_test.yaml`
}

func (c *testCommand) Run(ctx context.Context, g *Globals) error {
	return g.withPipeline(func(pipeline *etl.Pipeline, _ *pgxpool.Pool) error {
		tests, err := c.load(console(pipeline), filepath.Dir(g.Config))
		if err != nil {
			return err
		}
		return runTests(ctx, tests)
	})
}

func (c *testCommand) load(console admin.Console, folder string) (all []testfile.Test, faults error) {
	if len(c.Files) == 0 {
		entries, _ := os.ReadDir(folder) // Then there are none.
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), "_test.yaml") {
				c.Files = append(c.Files, filepath.Join(folder, entry.Name()))
			}
		}
	}
	if len(c.Files) == 0 {
		return nil, misuse{errors.New("there is no *_test.yaml beside the configuration; write one, or name yours: `lockstep test FILE`")}
	}
	for _, path := range c.Files {
		tests, err := testfile.Load(console, path)
		all, faults = append(all, tests...), errors.Join(faults, err)
	}
	return all, faults
}

func runTests(ctx context.Context, tests []testfile.Test) error {
	failed := 0
	for _, test := range tests {
		failures, err := test.Run(ctx)
		if err != nil {
			return err
		}
		if len(failures) == 0 {
			fmt.Println("ok    " + show.Text(test.Name))
			continue
		}
		failed++
		fmt.Println("FAIL  " + show.Text(test.Name))
		for _, failure := range failures {
			fmt.Println("      " + display.Lines(failure.Error(), "        "))
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, english.Plural(len(tests), "test", ""))
	}
	fmt.Printf("%s passed.\n", english.Plural(len(tests), "test", ""))
	return nil
}
