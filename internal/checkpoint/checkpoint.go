// Package checkpoint reads Kafka offsets from the checkpoint folder of a Spark
// Structured Streaming query.
//
// Spark writes offsets/N, the end of batch N in each source, before it runs the
// batch, and commits/N after the sink has taken it. Under Trigger.RealTime it
// writes both afterwards, and nothing in them says so.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/offsets"
)

// A Checkpoint is how far a query has got in its Kafka sources.
type Checkpoint struct {
	// Batch is the last that has a commit, and Committed has the next offsets after it.
	Batch     int64
	Committed map[offsets.Partition]int64
	// Begun has those after the last batch that was begun, which may be the same.
	Begun map[offsets.Partition]int64
	// Stateful is set if the query keeps state between batches.
	Stateful bool
}

func Read(dir string) (found Checkpoint, err error) {
	begun, err := lastBatch(filepath.Join(dir, "offsets"))
	if err != nil {
		return found, fmt.Errorf("%s is no Spark checkpoint: %w; "+
			"give a local copy of the query's checkpointLocation, which holds offsets and commits", dir, err)
	}
	if found.Batch, err = lastBatch(filepath.Join(dir, "commits")); err != nil {
		return found, fmt.Errorf("no batch in %s has a commit: %w; let Spark finish one, or start afresh with kafka.start", dir, err)
	}
	if found.Committed, err = readBatch(dir, found.Batch); err != nil {
		return found, err
	}
	_, err = os.Stat(filepath.Join(dir, "state"))
	found.Stateful = !errors.Is(err, fs.ErrNotExist)
	found.Begun, err = readBatch(dir, begun)
	return found, err
}

// lastBatch returns the highest number among a folder's names. Checksums and
// unfinished files have other names.
func lastBatch(dir string) (int64, error) {
	entries, err := os.ReadDir(dir)
	last := int64(-1)
	for _, entry := range entries {
		if batch, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil {
			last = max(last, batch)
		}
	}
	if err == nil && last < 0 {
		err = fmt.Errorf("%s has no batches", dir)
	}
	return last, err
}

// readBatch reads a version, a line of settings, and a line for each source.
func readBatch(dir string, batch int64) (map[offsets.Partition]int64, error) {
	path := filepath.Join(dir, "offsets", strconv.FormatInt(batch, 10))
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; copy the checkpoint again, whole", err)
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	version := strings.TrimSpace(lines[0])
	if len(lines) < 3 || version != "v1" && version != "v2" {
		return nil, fmt.Errorf("%s is not a Spark offset log of version 1 or 2; "+
			"read the offsets from it by hand, and use `lockstep offsets set`", path)
	}
	next := map[offsets.Partition]int64{}
	for _, line := range lines[2:] {
		if version == "v2" {
			_, line, _ = strings.Cut(line, ":") // The source's name comes first.
		}
		var topics map[string]map[int32]int64
		if json.Unmarshal([]byte(line), &topics) != nil {
			continue // Another kind of source, or one that has had no data.
		}
		for topic, partitions := range topics {
			for number, offset := range partitions {
				partition := offsets.Partition{Topic: topic, Number: number}
				if other, twice := next[partition]; twice && other != offset {
					return nil, fmt.Errorf("%s: two sources read %s, up to %d and %d; choose one with `lockstep offsets set`",
						path, partition, other, offset)
				}
				next[partition] = offset
			}
		}
	}
	return next, nil
}
