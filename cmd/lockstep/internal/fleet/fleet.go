// Package fleet runs the pipelines of some files in one process, and follows changes to them.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/setting"
)

// startPause spreads the starts, and so the chores that follow them, which then share a few connections.
const startPause = 37 * time.Millisecond

// A Spec is what one file asks for.
type Spec struct {
	Name, Path string
	Config     etl.Config
	// File is nil if the configuration came from flags.
	File *yamlconfig.File
	// Err has the file's faults.
	Err error
}

// sameAs reports whether running s would change nothing. A schema, what that imports, or a certificate may always have changed.
func (s Spec) sameAs(live Spec) bool {
	format, registry := s.Config.Format, s.Config.Format.Registry
	namesFiles := cmp.Or(format.SchemaFile, format.KeySchemaFile, registry.CAFile, registry.CertFile) != ""
	for property := range s.Config.Kafka.Properties {
		namesFiles = namesFiles || strings.HasSuffix(property, ".location")
	}
	return s.Err == nil && s.Path == live.Path && s.File.Equal(live.File) && !namesFiles
}

// Options adjust a [Fleet].
type Options struct {
	// Alone is set for a single file. The end of its pipeline is then the fleet's, and nothing is labelled with its name.
	Alone bool
	// Finite is set if the pipelines have an end, and so are not started again.
	Finite bool
	Logger *slog.Logger
}

// A Fleet runs a member for each file.
type Fleet struct {
	Options
	pools pools
	// ended is told whenever a member has nothing left to run.
	ended chan struct{}

	mu      sync.Mutex
	members map[string]*member
}

// New returns a fleet of no pipelines yet.
func New(options Options) *Fleet {
	return &Fleet{Options: options, pools: pools{shared: !options.Alone, open: map[etl.Postgres]*pool{}}, ended: make(chan struct{}, 1),
		members: map[string]*member{}}
}

// Run runs the pipelines of specs, and after each signal those that read gives, until ctx ends or none is left that can run.
func (f *Fleet) Run(ctx context.Context, specs []Spec, reloads <-chan os.Signal, read func() ([]Spec, error)) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.apply(ctx, specs, &running)
	for {
		select {
		case <-reloads:
			if f.Finite {
				f.Logger.Warn("a run with --until does not reload")
			} else if specs, err := read(); err != nil {
				f.Logger.Error("the reload is refused, so the pipelines run on as they were", "error", err)
			} else {
				f.Logger.Info("reloading", "files", len(specs))
				f.apply(ctx, specs, &running)
			}
		case <-f.ended:
			if over, err := f.outcome(); over {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// apply stops the members whose files are gone, and hands each other one its spec.
func (f *Fleet) apply(ctx context.Context, specs []Spec, running *sync.WaitGroup) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before, owners := f.members, Owners{}
	f.members = map[string]*member{}
	for _, spec := range specs {
		if m := before[spec.Name]; m != nil {
			f.members[spec.Name] = m
			delete(before, spec.Name)
			if live, runs := m.liveSpec(); runs {
				live.Path = spec.Path  // The ending may have changed.
				_ = owners.Claim(live) // What runs keeps its group.
			}
		}
	}
	for _, gone := range before {
		gone.log.Info("the file is gone, so its pipeline stops")
		gone.stop()
	}
	var delay time.Duration
	for _, spec := range specs {
		if spec.Err == nil {
			spec.Err = owners.Claim(spec)
		}
		m := f.members[spec.Name]
		if m == nil {
			m = f.newMember(ctx, spec, delay, running)
			f.members[spec.Name], delay = m, delay+startPause
		}
		m.want(spec)
	}
}

// outcome reports whether every member has ended, and how.
func (f *Fleet) outcome() (over bool, err error) {
	for _, m := range f.sorted() {
		ended, cause := m.outcome()
		if !ended {
			return false, nil
		}
		if !f.Alone {
			cause = Named(m.name, cause)
		}
		err = errors.Join(err, cause)
	}
	return true, err
}

func (f *Fleet) sorted() []*member {
	f.mu.Lock()
	defer f.mu.Unlock()
	members := make([]*member, 0, len(f.members))
	for _, name := range slices.Sorted(maps.Keys(f.members)) {
		members = append(members, f.members[name])
	}
	return members
}

// Named puts a pipeline's name before each fault of err that does not name its file.
func Named(name string, err error) (named error) {
	for _, fault := range setting.Split(err) {
		if _, located := errors.AsType[*setting.Error](fault); !located {
			fault = fmt.Errorf("%s: %w", name, fault)
		}
		named = errors.Join(named, fault)
	}
	return named
}

// Owners has the file of each group. Two files with one group would take its partitions from each other.
type Owners map[[3]string]string

// Claim gives a spec its group, unless another file has it.
func (o Owners) Claim(spec Spec) error {
	group := [...]string{spec.Config.Postgres.URL, spec.Config.Postgres.Schema, spec.Config.Group}
	if path, taken := o[group]; taken && path != spec.Path {
		return spec.File.Locate(setting.Errorf("group", "is that of %s too; give each pipeline a group of its own", path))
	}
	o[group] = spec.Path
	return nil
}
