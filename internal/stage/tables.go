package stage

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
)

// A Catalog finds and changes the targets, and knows what records have shown about their topics.
// Its methods are those of [transform.Tables].
type Catalog interface {
	Target(ctx context.Context, entry int, name sqlname.Name) (*relation.Target, error)
	Create(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string) (*relation.Target, error)
	AddColumns(ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition) (*relation.Target, error)
	Follow(ctx context.Context, entry int, name sqlname.Name, change relation.Change) (*relation.Target, error)
	Note(topic, finding string)
	Findings(ctx context.Context, topic string) ([]string, error)
}

// chunkTables is what the mapper sees of the catalog while one chunk is staged. It lists
// what the chunk meets, and asks for each thing only once.
type chunkTables struct {
	catalog Catalog
	chunk   *Chunk
	topic   string
	ahead   bool
	// next is the offset after the last record.
	next  int64
	known map[use]*relation.Target
	// recent has, by entry, the last that was asked for, which spares the usual record a look-up.
	recent []named
	// found are the topic's findings from before the chunk, once asked is set.
	found []string
	asked bool
}

type use struct {
	entry int
	name  sqlname.Name
}

type named struct {
	name   sqlname.Name
	target *relation.Target
}

func (t *chunkTables) Target(ctx context.Context, entry int, name sqlname.Name) (*relation.Target, error) {
	if entry < len(t.recent) && t.recent[entry].name == name {
		return t.recent[entry].target, nil
	}
	if target := t.known[use{entry, name}]; target != nil {
		t.recent[entry] = named{name, target}
		return target, nil
	}
	target, err := t.catalog.Target(ctx, entry, name)
	return t.note(use{entry, name}, target, err)
}

func (t *chunkTables) Create(
	ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition, key []string,
) (*relation.Target, error) {
	if t.ahead {
		return nil, ErrAhead
	}
	target, err := t.catalog.Create(ctx, entry, name, columns, key)
	return t.note(use{entry, name}, target, err)
}

func (t *chunkTables) AddColumns(
	ctx context.Context, entry int, name sqlname.Name, columns []relation.Definition,
) (*relation.Target, error) {
	if t.ahead {
		return nil, ErrAhead
	}
	target, err := t.catalog.AddColumns(ctx, entry, name, columns)
	return t.note(use{entry, name}, target, err)
}

func (t *chunkTables) Follow(ctx context.Context, entry int, name sqlname.Name, change relation.Change) (*relation.Target, error) {
	if t.ahead {
		return nil, ErrAhead
	}
	target, err := t.catalog.Follow(ctx, entry, name, change)
	return t.note(use{entry, name}, target, err)
}

func (t *chunkTables) note(u use, target *relation.Target, err error) (*relation.Target, error) {
	if err != nil {
		return nil, err
	}
	for len(t.recent) <= u.entry {
		t.recent = append(t.recent, named{})
	}
	t.known[u], t.recent[u.entry] = target, named{u.name, target}
	if !slices.Contains(t.chunk.Targets, target) {
		t.chunk.Targets = append(t.chunk.Targets, target)
	}
	return target, nil
}

func (t *chunkTables) FollowsGap(offset int64) bool { return offset > t.next }

func (t *chunkTables) Noted(finding string) bool { return slices.Contains(t.chunk.Findings, finding) }

func (t *chunkTables) Note(finding string) {
	if !t.Noted(finding) {
		t.chunk.Findings = append(t.chunk.Findings, finding)
		t.catalog.Note(t.topic, finding)
	}
}

func (t *chunkTables) Found(ctx context.Context, finding string) (_ bool, err error) {
	if t.ahead {
		return false, ErrAhead
	}
	if !t.asked {
		t.found, err = t.catalog.Findings(ctx, t.topic)
		t.asked = err == nil
	}
	return t.Noted(finding) || slices.Contains(t.found, finding), err
}
