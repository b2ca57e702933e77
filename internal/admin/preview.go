package admin

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/plan"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/stage"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink"
)

// Fate is what would become of a record.
type Fate string

// The fates. The last is no fate yet: the record's partition would stand still.
const (
	WouldApply  Fate = "applied"
	WouldSkip   Fate = "skipped"
	WouldReject Fate = "rejected"
	WouldHold   Fate = "held"
)

// A Preview is what would become of one record. It quotes the record.
type Preview struct {
	offsets.Partition
	Offset int64 `json:"offset"`
	Fate   Fate  `json:"fate"`
	// Code is that of a rejection, and Reason explains a rejection or a hold.
	Code   string `json:"code,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Changes are the statements by which a run would first add a table or columns.
	Changes []string     `json:"changes,omitempty"`
	Rows    []PreviewRow `json:"rows"`
	// Tried is set if Postgres has judged the rows. It is not asked about a truncate,
	// nor about a table that needs changes first.
	Tried bool `json:"tried"`
	// Passed is set if the group has already read this offset.
	Passed bool `json:"passed"`
}

// A PreviewRow is one row that a record makes.
type PreviewRow struct {
	Table string `json:"table"`
	// Action is the entry's mode, or delete, soft delete or truncate. For a roll-up it says
	// how many rows the group counts or takes back, and the cells are its key and the functions' arguments.
	Action string        `json:"action"`
	Cells  []PreviewCell `json:"cells"`
}

// A PreviewCell is one column of a [PreviewRow].
type PreviewCell struct {
	Column string `json:"column"`
	// State is value, null, absent, default or unavailable.
	State string `json:"state"`
	// Text is a value as Postgres prints it.
	Text *string `json:"text"`
}

var (
	actionNames = map[relation.Op]string{relation.Delete: "delete", relation.SoftDelete: "soft delete", relation.Truncate: "truncate"}
	stateNames  = map[relation.State]string{
		relation.Present: "value", relation.Null: "null", relation.Absent: "absent",
		relation.Reset: "default", relation.Unavailable: "unavailable",
	}
)

// Preview maps each record, writes it alone in a transaction, and rolls that
// back: so each meets the tables as they are now, without the records before it.
// Sequences keep what was drawn from them. It asks Kafka only about a truncate.
func (a *Admin) Preview(ctx context.Context, records []record.Record) ([]Preview, error) {
	s, err := a.open()
	if err != nil {
		return nil, err
	}
	defer s.Close()
	stored, err := s.storedStates(ctx)
	if err == nil {
		err = imagineRollups(ctx, s.Session)
	}
	if err != nil {
		return nil, err
	}

	r, writer := s.newDryRun(), s.Sink.NewWriter()
	previews := make([]Preview, len(records))
	for i, rec := range records {
		preview := &previews[i]
		*preview = Preview{Partition: partitionOf(rec), Offset: rec.Offset, Rows: []PreviewRow{}}
		isPast := func(at offsets.State) bool { return at.Partition == preview.Partition && at.Offset > rec.Offset }
		preview.Passed = slices.ContainsFunc(stored, isPast)
		switch fate, err := s.fillPreview(ctx, r, writer, &rec, preview); {
		case session.Passing(err):
			return nil, err
		case asReject(err) != nil:
			preview.Fate, preview.Code, preview.Reason = WouldReject, asReject(err).Code, asReject(err).Detail
		case err != nil:
			preview.Fate, preview.Reason = WouldHold, withoutPlace(err).Error()
		case fate == stage.Skipped:
			preview.Fate = WouldSkip
		default:
			preview.Fate = WouldApply
		}
	}
	return previews, nil
}

// fillPreview fills in a record's rows, and returns what would keep them from their tables.
func (s operation) fillPreview(
	ctx context.Context, r *dryRun, writer *txsink.Writer, rec *record.Record, preview *Preview,
) (fate stage.Fate, verdict error) {
	chunk := r.stage(ctx, rec)
	rows, err := chunk.Result()
	preview.Changes = r.changes
	if err != nil {
		return 0, err
	}
	// Emptying a table only to roll back would stall whoever writes it.
	untriable := func(row relation.Row) bool { return r.isImagined(row) || row.Op == relation.Truncate }
	preview.Tried = (len(rows) > 0 || s.Hook != nil) && !slices.ContainsFunc(rows, untriable)
	fate = chunk.Fate(0)
	if preview.Tried {
		fate, verdict = writer.Try(ctx, chunk)
	}
	for _, row := range rows {
		described, err := s.describeRow(ctx, row)
		switch {
		case err == nil:
			preview.Rows = append(preview.Rows, described)
		case verdict != nil:
			// A value that its type refuses cannot be printed, and the verdict says so.
		case pg.Passing(err):
			return 0, err
		default:
			return 0, record.Rejectf(relation.InvalidValue, "table %s: %v", row.Target.Table.Name, err)
		}
	}
	if preview.Tried && verdict == nil {
		preview.Rows = append(preview.Rows, list.Map(writer.Trials(), describeTrial)...)
	}
	return fate, verdict
}

func (s operation) describeRow(ctx context.Context, row relation.Row) (PreviewRow, error) {
	described := PreviewRow{Table: row.Target.Table.Name.String(), Action: string(row.Target.Spec.Mode), Cells: []PreviewCell{}}
	if row.Op != relation.Write {
		described.Action = actionNames[row.Op]
	}
	texts, err := s.cellTexts(ctx, row)
	if err != nil {
		return described, err
	}
	for i, cell := range relation.Split(nil, row.Cells) {
		shown := PreviewCell{Column: row.Target.Table.Columns[i].Name, State: stateNames[cell.State()]}
		if cell.State() == relation.Present {
			shown.Text, texts = new(string(texts[0])), texts[1:]
		}
		if row.Op == relation.Write || cell.State().Supplied() {
			described.Cells = append(described.Cells, shown)
		}
	}
	return described, nil
}

// cellTexts has Postgres print a row's values, with times in UTC.
func (s operation) cellTexts(ctx context.Context, row relation.Row) (texts [][]byte, err error) {
	sql, types, params := plan.Describe(row)
	if len(params) == 0 {
		return nil, nil
	}
	err = s.Store.Transact(ctx, offsetstore.LeaseTimeout, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL TimeZone = 'UTC'`); err != nil {
			return err
		}
		result := tx.Conn().PgConn().ExecParams(ctx, sql, params, types, []int16{pgx.BinaryFormatCode}, nil).Read()
		if result.Err == nil {
			texts = result.Rows[0]
		}
		return result.Err
	})
	return texts, err
}
