package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/display"
	"github.com/lockstep/lockstep/cmd/lockstep/internal/fleet"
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

  lockstep check`
}

// A checkReport is what the check has found of one file.
type checkReport struct {
	// Pipeline is "" if there is only one.
	Pipeline string          `json:"pipeline,omitempty"`
	OK       bool            `json:"ok"`
	Checks   []display.Check `json:"checks"`

	problems int
	mustMend bool
}

func (c checkCommand) Run(ctx context.Context, g *Globals) error {
	files, err := g.files()
	if err != nil {
		return err
	}
	examinations := prepareExaminations(files)
	reports := askEach(files, func(file *Globals) checkReport { return reportOf(file, examinations[file].run(ctx, file)) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var problems int
	var mustMend bool
	for i, report := range reports {
		problems, mustMend = problems+report.problems, mustMend || report.mustMend
		switch {
		case c.JSON && !g.alone():
			reports[i].Pipeline = files[i].name()
		case !g.alone():
			fmt.Print(display.Heading(files[i].Config), display.Checks(report.Checks), "\n")
		case !c.JSON:
			fmt.Print(display.Checks(report.Checks))
		}
	}
	switch {
	case c.JSON && g.alone():
		err = show.JSON(os.Stdout, reports[0])
	case c.JSON:
		err = show.JSON(os.Stdout, reports)
	case problems == 0:
		fmt.Println("\nReady to run.")
	}
	switch failure := fmt.Errorf("the check found %s", english.Plural(problems, "problem", "")); {
	case mustMend:
		return misuse{failure}
	case problems > 0:
		return failure
	}
	return err
}

func reportOf(file *Globals, findings []admin.Finding) (report checkReport) {
	for _, finding := range findings {
		check := display.Check{Subject: finding.Subject, Verdict: finding.Verdict, Messages: []string{finding.Summary}}
		if finding.Err != nil {
			check.Messages = file.faults(finding.Err)
		}
		report.Checks = append(report.Checks, check)
		if finding.Verdict == admin.CheckFailed {
			report.problems += len(check.Messages)
			report.mustMend = report.mustMend || errors.Is(finding.Err, etl.ErrSetup)
		}
	}
	report.OK = report.problems == 0
	return report
}

// An examination is a file as it was read, beside the others.
type examination struct {
	config fileConfig
	err    error
	// serves is set for the file whose http the process would use.
	serves bool
}

func prepareExaminations(files []*Globals) map[*Globals]*examination {
	examinations, owners := map[*Globals]*examination{}, fleet.Owners{}
	serving := files[0]
	for _, file := range files {
		e := new(examination)
		if e.config, e.err = file.load(); e.err == nil {
			e.err = owners.Claim(fleet.Spec{Path: file.Config, Config: e.config.Config, File: file.file})
		}
		examinations[file] = e
		if e.config.HTTP != (httpConfig{}) && examinations[serving].config.HTTP == (httpConfig{}) {
			serving = file
		}
	}
	examinations[serving].serves = true
	return examinations
}

// run adds the file and the HTTP address to the pipeline's own check.
func (e *examination) run(ctx context.Context, g *Globals) []admin.Finding {
	faulty := func(err error) []admin.Finding {
		return []admin.Finding{{Subject: "configuration", Verdict: admin.CheckFailed, Err: misuse{err}}}
	}
	if e.err != nil {
		return faulty(e.err)
	}
	pipeline, pool, err := g.build(e.config.Config)
	if err != nil {
		return faulty(err)
	}
	defer pool.Close()
	findings, err := pipeline.Check(ctx)
	if err != nil {
		return faulty(err)
	}
	findings = append([]admin.Finding{{Subject: "configuration", Verdict: admin.CheckPassed, Summary: g.Config}}, findings...)
	if address := e.config.HTTP.address(); address != "" && e.serves {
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
		return admin.Finding{Subject: "http", Verdict: admin.CheckWarned,
			Err: fmt.Errorf("%s is not free; that is as it should be if the running instance %s has it", address, status.Instances[0].Name)}
	}
	return admin.Finding{Subject: "http", Verdict: admin.CheckFailed, Err: misuse{err}}
}
