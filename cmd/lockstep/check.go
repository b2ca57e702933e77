package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

type checkCommand struct {
	reporting
}

func (checkCommand) Help() string {
	return `It tries the file, both connections, privileges, tables, expressions, stored positions, the schema registry and a few records, and reports every problem with its remedy. It exits with 2 if something must be mended, and with 1 if a server only failed to answer.

Examples:

  lockstep check
  lockstep check -c lockstep.yaml --json`
}

func (c checkCommand) Run(ctx context.Context, g *Globals) error {
	findings := examine(ctx, g)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var checks []display.Check
	var problems int
	var mustMend bool
	for _, finding := range findings {
		check := display.Check{Subject: finding.Subject, Verdict: finding.Verdict, Messages: []string{finding.Summary}}
		if finding.Err != nil {
			check.Messages = g.faults(finding.Err)
		}
		if checks = append(checks, check); finding.Verdict == admin.CheckFailed {
			problems += len(check.Messages)
			mustMend = mustMend || errors.Is(finding.Err, etl.ErrSetup)
		}
	}

	if c.JSON {
		type report struct {
			OK     bool            `json:"ok"`
			Checks []display.Check `json:"checks"`
		}
		if err := show.JSON(os.Stdout, report{problems == 0, checks}); err != nil {
			return err
		}
	} else if fmt.Print(display.Checks(checks)); problems == 0 {
		fmt.Println("\nReady to run.")
	}
	switch failure := fmt.Errorf("the check found %s", english.Plural(problems, "problem", "")); {
	case mustMend:
		return misuse{failure}
	case problems > 0:
		return failure
	}
	return nil
}

// examine adds the file and the HTTP address to the pipeline's own check.
func examine(ctx context.Context, g *Globals) []admin.Finding {
	faulty := func(err error) []admin.Finding {
		return []admin.Finding{{Subject: "configuration", Verdict: admin.CheckFailed, Err: misuse{err}}}
	}
	config, err := g.load()
	if err != nil {
		return faulty(err)
	}
	pipeline, pool, err := g.build(config.Config)
	if err != nil {
		return faulty(err)
	}
	defer pool.Close()
	findings, err := pipeline.Check(ctx)
	if err != nil {
		return faulty(err)
	}
	findings = append([]admin.Finding{{Subject: "configuration", Verdict: admin.CheckPassed, Summary: g.Config}}, findings...)
	if address := config.HTTP.address(); address != "" {
		findings = append(findings, examineAddress(ctx, pipeline, address))
	}
	return findings
}

func examineAddress(ctx context.Context, pipeline *etl.Pipeline, address string) admin.Finding {
	listener, err := listen(address)
	if err == nil {
		_ = listener.Close() // Nothing has used it.
		return admin.Finding{Subject: "http", Verdict: admin.CheckPassed, Summary: address + " is free"}
	}
	// Without the database, no instance is known to be running.
	if status, _ := console(pipeline).StoredStatus(ctx); len(status.Instances) > 0 {
		return admin.Finding{Subject: "http", Verdict: admin.CheckWarned, Err: fmt.Errorf("%s is not free; that is as it should be if the running instance %s has it", address, status.Instances[0].Name)}
	}
	return admin.Finding{Subject: "http", Verdict: admin.CheckFailed, Err: misuse{err}}
}
