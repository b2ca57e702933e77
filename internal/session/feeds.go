package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/internal/expr"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/offsetstore"
	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/internal/relation"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/txsink/table"
)

// A feed is the entries that write one named table, or that share a name_from.
type feed struct {
	offsetstore.Feed
	specs []*table.Spec
	// name has its schema. It is zero for a name_from.
	name sqlname.Name
	// origin is nil if the group has yet to remember it.
	origin *offsetstore.Origin
}

// Feeds are a pipeline's tables, as coverage knows them.
type Feeds []*feed

// Of returns those that a topic's records may reach.
func (f Feeds) Of(topic string) (feeds []offsetstore.Feed) {
	for _, feed := range f {
		if feed.takes(topic) {
			feeds = append(feeds, feed.Feed)
		}
	}
	return feeds
}

func (f *feed) takes(topic string) bool {
	return slices.ContainsFunc(f.specs, func(spec *table.Spec) bool { return TakesTopic(spec, topic) })
}

func (f *feed) routed() bool { return f.name.Table == "" }

// targets returns the feed's part of [Session.Identity].
func (f *feed) targets() []string {
	if !f.routed() {
		return []string{f.Table}
	}
	return list.Map(f.specs, func(spec *table.Spec) string { return routedPrefix + spec.Allow })
}

// digest stands for some settings. It leaves out what is not set, so that a key of a later release changes nothing.
func digest[T any](settings T) string {
	text, _ := json.Marshal(settings, json.Deterministic(true), json.OmitZeroStructFields(true)) // Settings are plain data.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// TablesDigest is the same for two instances only if they write the same tables alike.
// A column that is one text may differ, since that is how an instance signs its rows.
func (p *Pipeline) TablesDigest() string {
	return digest(list.Map(p.Tables, func(spec table.Spec) table.Spec {
		spec.Columns = maps.Clone(spec.Columns)
		for column, expression := range spec.Columns {
			if oneText.MatchString(strings.TrimPrefix(expression, expr.Confidential)) {
				spec.Columns[column] = ""
			}
		}
		return spec
	}))
}

var oneText = regexp.MustCompile(`^\s*("[^"]*"|'[^']*')\s*$`)

// readFeeds finds the pipeline's feeds, and what the group remembers of each.
func (s *Session) readFeeds(ctx context.Context, db pg.Querier) (Feeds, error) {
	past, err := s.Store.Past(ctx, db)
	if err != nil {
		return nil, err
	}
	var feeds Feeds
	for i := range s.Tables {
		spec := &s.Tables[i]
		// A wider allow lets in only records that were dead letters, so it is the same feed.
		next := &feed{Feed: offsetstore.Feed{Table: "name_from " + spec.NameFrom}}
		if spec.NameFrom == "" {
			name, _ := sqlname.ParseName(spec.Name) // The spec is resolved.
			if next.name, err = qualify(ctx, db, name); err != nil {
				return nil, err
			}
			next.Table = next.name.String()
		}
		if at := slices.IndexFunc(feeds, func(f *feed) bool { return f.Table == next.Table }); at >= 0 {
			next = feeds[at]
		} else {
			feeds = append(feeds, next)
		}
		next.specs = append(next.specs, spec)
	}
	for _, f := range feeds {
		f.Mapping = digest(f.specs)
		f.recall(past)
	}
	return feeds, nil
}

func (f *feed) recall(past offsetstore.Past) {
	origin, known := past.Origins[f.Table]
	if !known && past.Begun {
		// An older release has written it, if the group remembers only its name.
		known = isAmong(f.name, past.Targets)
		if f.routed() {
			known = slices.ContainsFunc(past.Targets, func(target string) bool { return strings.HasPrefix(target, routedPrefix) })
		}
		origin.Late = !known
	}
	f.Late = origin.Late
	if known {
		f.origin = &origin
	}
}

// qualify gives a name the schema that the table is in, or would be made in.
func qualify(ctx context.Context, db pg.Querier, name sqlname.Name) (_ sqlname.Name, err error) {
	if name.Schema == "" {
		err = db.QueryRow(ctx, `SELECT coalesce(
			(SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)), current_schema(), '')::text`,
			name.SQL()).Scan(&name.Schema)
	}
	return name, err
}

// RecordStart makes the group remember this pipeline, and which of the tables that are new to it have rows.
func (s *Session) RecordStart(ctx context.Context, named []*relation.Target) (Feeds, error) {
	feeds, err := s.readFeeds(ctx, s.Pool)
	if err != nil {
		return nil, err
	}
	targets, err := s.ExistingTargets(ctx, named)
	if err != nil {
		return nil, err
	}
	origins := map[string]offsetstore.Origin{}
	for _, f := range feeds {
		if f.origin != nil {
			origins[f.Table] = *f.origin
			continue
		}
		// This stands for any table that is yet to be made.
		origins[f.Table] = offsetstore.Origin{HadRows: new(false), Late: f.Late}
		for _, target := range targets {
			if !slices.Contains(f.specs, target.Spec) {
				continue
			}
			hadRows, err := s.hadRows(ctx, target.Table)
			if err != nil {
				return nil, err
			}
			origins[target.Table.Name.String()] = offsetstore.Origin{HadRows: hadRows, Late: f.Late}
		}
	}
	return feeds, s.Store.SetPipeline(ctx, s.Identity(named), origins)
}

// hadRows returns nil for a table that is locked or refuses to be read, which must not keep the others from starting.
func (s *Session) hadRows(ctx context.Context, t *relation.Table) (*bool, error) {
	var filled bool
	err := s.Store.Transact(ctx, time.Second, func(tx pgx.Tx) (err error) {
		filled, err = HasRows(ctx, tx, t)
		return err
	})
	switch {
	case err == nil:
		return &filled, nil
	case pg.Code(err) == pg.LockTimeout || !Passing(err):
		return nil, nil
	}
	return nil, fmt.Errorf("looking for rows in %s: %w", t.Name, err)
}
