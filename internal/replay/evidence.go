package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/txsink/table"
)

// evidence is how much a replay can say of a table. It is whole if all is empty.
type evidence struct {
	// lost and foreign say why the table may rightly have more than the replay: Kafka lacks records, or there are other sources.
	lost, foreign string
	// doubts are the reasons that count only if the two differ.
	doubts []string
	// blind is set if the replay may also have what the table rightly lacks.
	blind bool
	// truncated is set if a truncate may be among the lost records, or come before some of them on another partition.
	truncated bool
	// notes explain, and take nothing from the evidence.
	notes []string
}

func (e *evidence) partial() bool { return e.lost != "" || e.foreign != "" || len(e.doubts) > 0 }

func (t *copied) takes(topic string) bool {
	return t.any(func(spec *table.Spec) bool { return session.TakesTopic(spec, topic) })
}

// otherSource says where else a table's rows may have come from, or returns "".
func (r *Replay) otherSource(t *copied) string {
	switch c := t.coverage; {
	case r.truth || !t.exists:
		return ""
	case t.all(func(spec *table.Spec) bool { return spec.OnMissing == table.Reject || spec.OnMissing == table.Skip }):
		return "its entries only change rows, which something else makes"
	case len(c.OtherGroups) > 0:
		return "group " + c.OtherGroups[0] + " writes it too"
	case c.HadRows == nil:
		return "it is not known whether it had rows before the group first wrote it"
	case *c.HadRows:
		return "it had rows before the group first wrote it"
	case c.Imported:
		return "the group's offsets were imported"
	}
	return ""
}

// A rejection is a record that the replay has made a dead letter of.
type rejection struct {
	offsets.Partition
	Offset int64
	Code   string
}

func (r *Replay) rejections(ctx context.Context) ([]rejection, error) {
	rows, _ := r.copy.Pool.Query(ctx,
		r.copy.Store.SQL(`SELECT topic, partition, "offset", code FROM {schema}.kafka_dead_letters ORDER BY 1, 2, 3`))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[rejection])
}

// weigh finds what the group's past and the replay's rejections mean for a table.
func (r *Replay) weigh(t *copied, rejections []rejection) (e evidence) {
	e.lost, e.foreign = r.lostOf(t), r.otherSource(t)
	pasts := slices.SortedFunc(maps.Values(r.pasts), func(a, b *past) int { return a.Compare(b.Partition) })
	pasts = slices.DeleteFunc(pasts, func(p *past) bool { return !t.takes(p.Topic) })
	e.truncated = e.lost != "" && len(pasts) > 1 && t.any(func(spec *table.Spec) bool { return spec.OnTruncate == table.TruncateRows })
	count := func(of func(*past) int64) (total int64) {
		for _, p := range pasts {
			total += of(p)
		}
		return total
	}
	say := func(to *[]string, n int64, format string) bool {
		if n > 0 {
			*to = append(*to, fmt.Sprintf(format, n))
		}
		return n > 0
	}
	say(&e.notes, count(func(p *past) int64 { return int64(len(p.Letters)) }), "records that are dead letters are left out: %d")
	say(&e.notes, count(func(p *past) int64 { return int64(len(p.Discarded)) }), "records whose dead letters were discarded are left out: %d")
	say(&e.notes, count(func(p *past) int64 { return p.retries(func(r offsetstore.Retry) bool { return r.Value != nil }) }),
		"records are replayed with the corrected value of their retry: %d")
	say(&e.notes, count(func(p *past) int64 { return width(p.skipped) }), "offsets that a move or a loss of data skipped are left out: %d")
	say(&e.notes, count(func(p *past) int64 { return p.repeated }), "offsets that were read again after a move are replayed once: %d")
	say(&e.notes, width(t.coverage.Missed), "the table has a gap, of offsets that the group read without it: %d")
	say(&e.notes, width(t.coverage.Remapped), "offsets were written under another mapping: %d")

	var doubts []string
	if t.onlyAllowed() {
		doubts = append(doubts, "its name matches allow, but no record has reached it")
	}
	say(&doubts, count(func(p *past) int64 {
		return p.retries(func(r offsetstore.Retry) bool { return r.Corrected && r.Value == nil })
	}),
		"retries had a corrected value, which is not kept: %d")
	ahead := say(&doubts, count(func(p *past) int64 { return p.furthest - p.Offset }),
		"after a move back, offsets that it has from before are yet to be read again: %d")

	// Rejections that the history lacks are those of dead letters that an older release discarded.
	untold := count(func(p *past) int64 { return max(0, p.Rejected-int64(len(p.omitted))-p.repeated-(p.furthest-p.Offset)) })
	rejections = slices.DeleteFunc(slices.Clone(rejections), func(j rejection) bool { return !t.takes(j.Topic) })
	if len(rejections) > 0 {
		first := rejections[0]
		e.notes = append(e.notes, fmt.Sprintf("records that have no dead letter are rejected now, and left out: %d; the first for %s, as "+
			"`lockstep preview --topic %s --partition %d --offset %d` shows", len(rejections), first.Code, first.Topic, first.Number, first.Offset))
	}
	given := slices.DeleteFunc(rejections, func(j rejection) bool {
		return slices.ContainsFunc(t.coverage.Missed, func(m offsets.Range) bool {
			return m.Partition == j.Partition && m.From <= j.Offset && j.Offset < m.To
		})
	})
	say(&doubts, int64(len(given))-untold, "it may have rows of records that are rejected now: %d")
	forgotten := say(&doubts, untold-int64(len(given)), "dead letters were discarded without a trace, and their records fit now: %d")
	if !r.truth {
		e.doubts, e.blind = doubts, forgotten || ahead && !t.all(isMode(table.Insert, table.Aggregate))
	}
	e.blind = e.blind || e.partial() && !t.seeded && !t.addsUp() || r.repeatsAreUnknown(t)
	return e
}

// onlyAllowed reports whether nothing but its name suggests that the table is the group's.
func (t *copied) onlyAllowed() bool {
	return len(t.shown.watches) == 0 && t.all(func(spec *table.Spec) bool { return spec.NameFrom != "" })
}

// addsUp reports whether the table has at least what any part of its records would make.
func (t *copied) addsUp() bool {
	return t.all(isMode(table.Insert)) || t.all(isMode(table.Upsert)) ||
		t.all(func(spec *table.Spec) bool { return spec.Mode == table.Aggregate && spec.OnMissing == table.InsertRow })
}

// repeatsAreUnknown reports whether the table's records may have been skipped, as repeats of rows that the replay lacks.
// Or else they may have been as Debezium's repeats, which only the transaction topic tells.
func (r *Replay) repeatsAreUnknown(t *copied) bool {
	if r.lost[r.live.Kafka.TransactionTopic] != "" && (t.keyless || !t.all(isMode(table.Upsert, table.Update))) {
		return true
	}
	return slices.ContainsFunc(r.tables, func(other *copied) bool {
		return other != t && other.any(skipsRecords) && cmp.Or(r.lostOf(other), r.otherSource(other), other.unreplayable) != ""
	})
}

func width(ranges []offsets.Range) (total int64) {
	for _, span := range ranges {
		total += span.To - span.From
	}
	return total
}
