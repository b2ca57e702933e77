package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/xhit/go-str2duration/v2"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/show"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

// reporting is the flag of a command that reports.
type reporting struct {
	JSON bool `help:"Print JSON."`
}

// planning are the flags of a command that prints its plan first.
type planning struct {
	reporting
	Execute bool `help:"Do it. Without this, only the plan is printed."`
}

// ask puts a question to the configuration file's pipeline.
func ask[T any](g *Globals, question func(*etl.Pipeline) (T, error)) (answer T, err error) {
	err = g.withPipeline(func(pipeline *etl.Pipeline, _ *pgxpool.Pool) error {
		answer, err = question(pipeline)
		return err
	})
	return answer, err
}

func console(pipeline *etl.Pipeline) admin.Console { return admin.Console{Admin: pipeline.Operations} }

// present prints a report as JSON, or else as a table and then some sentences.
// A table that has only its heading is left out.
func present[T any](flags reporting, report T, table [][]string, sentences ...string) error {
	if flags.JSON {
		return show.JSON(os.Stdout, report)
	}
	if len(table) > 1 {
		if err := show.Table(os.Stdout, table); err != nil {
			return err
		}
	}
	for _, sentence := range sentences {
		if sentence != "" {
			fmt.Println(show.Text(sentence))
		}
	}
	return nil
}

// verdict is the last sentence of a plan.
func (p planning) verdict(refusal error) string {
	switch {
	case refusal != nil:
		return ""
	case p.Execute:
		return "Done."
	}
	return "Nothing was changed. Add --execute to do it."
}

// sayIf returns sentence, or none.
func sayIf(condition bool, sentence string) string {
	if condition {
		return sentence
	}
	return ""
}

func utcSecond(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// An age is a duration that may have days and weeks.
type age time.Duration

func (a *age) UnmarshalText(text []byte) error {
	duration, err := str2duration.ParseDuration(string(text))
	if err != nil || duration <= 0 {
		return errors.New("an age is a number above 0 and a unit, such as 90m, 12h or 30d")
	}
	*a = age(duration)
	return nil
}
