package txsink

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
)

const (
	// minCopyRows is where COPY pays for the round trip that it takes by itself.
	minCopyRows = 16
	// tripSteps, tripRows and tripBytes bound what is sent before any answer is read.
	tripSteps = 256
	tripRows  = 8192
	tripBytes = 4 << 20
	// minPartRows leaves no part with a single row.
	minPartRows = 3
)

var binaryFormat = []int16{1}

func (w *Writer) plan(a *attempt) []*plan.Step {
	checking := w.checking
	if _, _, count := w.suspects(a.start, a.end); count <= 1 {
		checking = plan.AtCommit
	}
	w.planner.Begin(a.targets, checking)
	var rows []relation.Row
	for i := a.start; i < a.end; i++ {
		if e := &w.entries[i]; a.rows != nil {
			w.planner.Add(i, a.rows)
		} else if w.canFail(e) {
			rows = e.chunk.AppendRows(rows[:0], int(e.index))
			w.planner.Add(i, rows)
		}
	}
	steps := w.planner.Steps()
	w.rollups.Plan(steps)
	if a.start < a.end {
		w.turns.notePlan(&w.entries[a.start], a.targets, len(steps))
	}
	return inParts(steps)
}

// inParts cuts long steps to the size of a round trip, which bounds the memory of
// their parameters, here and in Postgres. A COPY is a stream, and stays whole.
func inParts(steps []*plan.Step) (parts []*plan.Step) {
	for _, step := range steps {
		if copies(step) {
			parts = append(parts, step)
		} else {
			rows := step.Rows() / (1 + step.Size()/tripBytes)
			parts = append(parts, step.Parts(max(minPartRows, min(rows, tripRows)))...)
		}
	}
	return parts
}

func copies(step *plan.Step) bool {
	return step.Copy != "" && (step.Rows() >= minCopyRows || step.Size() >= tripBytes)
}

// execute runs the steps in order, many to a round trip.
func (w *Writer) execute(ctx context.Context, conn *pgconn.PgConn, steps []*plan.Step) error {
	prepared := newPrepared(steps)
	for len(steps) > 0 {
		if step := steps[0]; copies(step) {
			err := step.LendRows(func(rows io.Reader) error {
				_, err := conn.CopyFrom(ctx, rows, step.Copy)
				return err
			})
			if err != nil {
				return locate(blame(err, step), step, copyLine(err, step))
			}
			steps = steps[1:]
			continue
		}
		n, rows, size := 0, 0, 0
		for n < min(len(steps), tripSteps) && rows < tripRows && size < tripBytes && !copies(steps[n]) {
			n, rows, size = n+1, rows+steps[n].Rows(), size+steps[n].Size()
		}
		err := w.sendTogether(ctx, conn, steps[:n], prepared)
		if size > 2*tripBytes {
			w.encoder = plan.Encoder{} // It would keep the memory of outsize rows.
		}
		if err != nil {
			return err
		}
		steps = steps[n:]
	}
	return nil
}

// prepared names the statements that a transaction runs more than once. They
// live no longer than it, so need no session, and no plan outlives its table's size.
type prepared struct {
	uses  map[*plan.Statement]int
	names map[*plan.Statement]string
}

func newPrepared(steps []*plan.Step) prepared {
	p := prepared{map[*plan.Statement]int{}, map[*plan.Statement]string{}}
	for _, step := range steps {
		if !copies(step) {
			p.uses[step.Statement]++
		}
	}
	return p
}

// send queues a step, and returns how many answers it will get.
func (p prepared) send(pipeline *pgconn.Pipeline, step *plan.Step, params [][]byte) (answers int) {
	p.uses[step.Statement]--
	prefix, known := p.names[step.Statement]
	isLast := p.uses[step.Statement] == 0
	if !known && !isLast {
		prefix = "lockstep_" + strconv.Itoa(len(p.names)) + "_"
		p.names[step.Statement] = prefix
	}
	for i, sql := range step.SQL {
		answers++
		var answerFormat []int16
		if step.Captures != nil && i == len(step.SQL)-1 {
			answerFormat = binaryFormat
		}
		if prefix == "" {
			pipeline.SendQueryParams(sql, params, step.Types, binaryFormat, answerFormat)
			continue
		}
		name := prefix + strconv.Itoa(i)
		if !known {
			pipeline.SendDeallocate(name) // A failed transaction may have left one.
			pipeline.SendPrepare(name, sql, step.Types)
			answers += 2
		}
		pipeline.SendQueryPrepared(name, params, binaryFormat, answerFormat)
		if isLast {
			pipeline.SendDeallocate(name)
			answers++
		}
	}
	return answers
}

// sendTogether sends steps in one round trip.
func (w *Writer) sendTogether(ctx context.Context, conn *pgconn.PgConn, steps []*plan.Step, prepared prepared) (err error) {
	pipeline := conn.StartPipeline(ctx)
	defer func() {
		if closed := pipeline.Close(); err == nil {
			err = closed
		}
	}()
	answers := make([]int, len(steps))
	for i, step := range steps {
		params := w.encoder.Params(step)
		conn.Frontend().Send(pg.RoomFor(params))
		answers[i] = prepared.send(pipeline, step, params)
	}
	if err := pipeline.Sync(); err != nil {
		return err
	}
	for i, step := range steps {
		for range answers[i] {
			missing, err := w.readAnswer(pipeline, step)
			if err != nil {
				return locate(blame(err, step), step, 0)
			}
			if missing > 0 {
				return locate(missingRow(step), step, missing)
			}
		}
	}
	return nil
}

// readAnswer returns the number of the row whose stored one is missing, or 0.
func (w *Writer) readAnswer(pipeline *pgconn.Pipeline, step *plan.Step) (missing int, err error) {
	answer, err := pipeline.GetResults()
	rows, isRows := answer.(*pgconn.ResultReader)
	if err != nil || !isRows {
		return 0, err
	}
	if (step.Missing || step.Captures != nil) && rows.NextRow() {
		values := rows.Values()
		missing, _ = strconv.Atoi(string(values[0])) // It is an integer, or NULL.
		if len(values) > 1 {
			w.rollups.Collect(step.Captures, values[1:])
		}
	}
	tag, err := rows.Close()
	w.affected += tag.RowsAffected()
	return missing, err
}

// locate notes which records a refusal of the step's row, or of any if 0, points at.
func locate(err error, step *plan.Step, row int) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		refused.first, refused.last, refused.located = step.Records(row)
	}
	return err
}

var firstNumber = regexp.MustCompile(`\d+`)

// copyLine reads the row of a failed COPY from "COPY t, line 7", in any
// language, or returns 0. It is only a hint.
func copyLine(err error, step *plan.Step) int {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return 0
	}
	_, rest, _ := strings.Cut(cause.Where, "COPY "+step.Target().Table.Name.Table)
	line, _ := strconv.Atoi(firstNumber.FindString(rest))
	return line
}
