package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/session"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/offsets"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format"
	"github.com/lockstep/lockstep/txsink/table"
)

const (
	// samplesPerTopic are few, since each may ask the registry for a schema.
	samplesPerTopic = 20
	registryTimeout = 5 * time.Second
)

func (c *checker) usesRegistry() bool {
	return c.Format.Value == format.Registry || c.Format.Key == format.Registry
}

// registry asks for schema 0, which no registry has: only one that can be
// reached, and that accepts our credentials, says so.
func (c *checker) registry(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	err := c.Formats.Decoder(format.Registry, format.ValuePart).Decode(ctx, new(record.Value), "", make([]byte, 5), nil)
	switch {
	case err == nil || asReject(err) != nil:
		return "it answers", nil
	case session.Passing(err):
		return "", fmt.Errorf("%w; check format.registry.url, and that the registry is up", err)
	}
	return "", err
}

// records maps a few records, or only decodes them if the tables are at fault.
// It writes none, since even a rollback would move the tables' sequences.
func (c *checker) records(ctx context.Context) (string, error) {
	records, err := c.sampleNext(ctx, c.partitions, c.stored, samplesPerTopic*len(c.topology.Topics))
	if err != nil || len(records) == 0 {
		return "there are none to try yet", err
	}
	r, decoder := c.newDryRun(), c.Formats.Decoder(c.Format.Value, format.ValuePart)
	routed := map[sqlname.Name]bool{}
	try := func(rec *record.Record) (err error) {
		var rows []relation.Row
		if c.bound {
			rows, err = r.stage(ctx, rec).Result()
		} else if rec.Value != nil {
			err = decoder.Decode(ctx, new(record.Value), rec.Topic, rec.Value, rec.Headers)
		}
		for _, row := range rows {
			if name := row.Target.Table.Name; err == nil && row.Target.Spec.NameFrom != "" && !routed[name] {
				routed[name], err = true, c.checkRouted(ctx, row.Target)
			}
		}
		if reject := asReject(err); reject != nil && c.holdsAt(rec) {
			return fmt.Errorf("it is rejected for %s%s, and errors.on_bad_record is hold; %s shows why",
				reject.Code, session.LikelyCause(reject.Code, rec), hold.PreviewCommand(rec.Topic, rec.Partition, rec.Offset))
		}
		return err
	}
	var faults []error
	for ofTopic := range list.Runs(records, func(rec record.Record) string { return rec.Topic }) {
		faults = append(faults, tryTopic(ofTopic, try))
	}
	for _, missing := range setting.Split(c.Program.MissingPaths(ctx, c.Formats, records)) {
		faults = append(faults, warning{missing})
	}
	if !c.bound {
		return fmt.Sprintf("all %d tried can be read as %s", len(records), c.Format.Value), errors.Join(faults...)
	}
	return fmt.Sprintf("all %d tried fit their tables", len(records)), errors.Join(faults...)
}

// holdsAt reports whether a run would hold if a record were rejected: it is yet to be read, and no resolution covers it.
func (c *checker) holdsAt(rec *record.Record) bool {
	partition := partitionOf(*rec)
	passed := func(row offsets.State) bool {
		return row.Partition == partition && (rec.Offset < row.Offset || rec.Offset <= row.RejectThrough)
	}
	return c.Policy.OnBadRecord == table.Hold && rec.Offset >= c.start[partition] && !slices.ContainsFunc(c.stored, passed)
}

// tryTopic blames the setup if every record is rejected, and otherwise the records.
func tryTopic(records []record.Record, try func(*record.Record) error) error {
	var first error
	var rejected, tombstones int
	for _, rec := range records {
		err := try(&rec)
		switch reject := asReject(err); {
		case reject != nil:
			rejected++
			if first == nil {
				first = fmt.Errorf("the first for %s%s; %s shows why",
					reject.Code, session.LikelyCause(reject.Code, &rec), hold.PreviewCommand(rec.Topic, rec.Partition, rec.Offset))
			}
		case err != nil:
			return fmt.Errorf("record %d would hold %s/%d: %w", rec.Offset, rec.Topic, rec.Partition, withoutPlace(err))
		case rec.Value == nil:
			tombstones++
		}
	}
	if rejected == 0 {
		return nil
	}
	err := fmt.Errorf("%s: %d of the %d records tried would be rejected, %w", records[0].Topic, rejected, len(records), first)
	if rejected+tombstones < len(records) {
		return warning{err}
	}
	return err
}
