// Package testfile reads and runs the files of `lockstep test`.
package testfile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/yamlconfig"
	"github.com/lockstep/lockstep/internal/admin"
	"github.com/lockstep/lockstep/internal/hold"
	"github.com/lockstep/lockstep/internal/list"
	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

type content struct {
	Tests []writtenTest `yaml:"tests"`
}

type writtenTest struct {
	Name        string               `yaml:"name"`
	Setup       string               `yaml:"setup" language:"sql"`
	Records     []writtenRecord      `yaml:"records"`
	Expect      []writtenExpectation `yaml:"expect"`
	DeadLetters []string             `yaml:"dead_letters"`
	Hold        hold.Reason          `yaml:"hold"`
}

type writtenRecord struct {
	Topic     string                     `yaml:"topic"`
	Partition uint16                     `yaml:"partition"`
	Key       yamlconfig.Data            `yaml:"key"`
	Value     yamlconfig.Data            `yaml:"value"`
	Headers   map[string]yamlconfig.Data `yaml:"headers"`
	Timestamp timestamp                  `yaml:"timestamp"`
}

type writtenExpectation struct {
	Query string              `yaml:"query" language:"sql"`
	Rows  [][]yamlconfig.Data `yaml:"rows"`
}

type timestamp struct{ at time.Time }

func (t *timestamp) UnmarshalText(text []byte) error {
	if t.at.UnmarshalText(text) != nil {
		return errors.New("must be a time with its zone, such as 2026-01-31T12:00:00Z")
	}
	return nil
}

// A Test is one of a file's.
type Test struct {
	Name string

	test    admin.Test
	console admin.Console
	file    *yamlconfig.File
	index   int
}

// Load reads a file of tests for a pipeline. Its error joins every fault, each with its line.
func Load(console admin.Console, path string) ([]Test, error) {
	written, file, err := yamlconfig.Load[content](path, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	if len(written.Tests) == 0 {
		return nil, file.Locate(setting.Errorf("tests", "is required: a list of tests, each with a name, records and what to expect"))
	}
	tests, faults := make([]Test, len(written.Tests)), make([]error, len(written.Tests))
	for i, one := range written.Tests {
		tests[i] = Test{Name: one.Name, console: console, file: file, index: i}
		tests[i].test, err = one.resolve(console)
		faults[i] = tests[i].locate(err)
	}
	return tests, errors.Join(faults...)
}

func (t Test) locate(err error) error {
	return t.file.Locate(setting.Under(err, "tests", strconv.Itoa(t.index)))
}

// Run returns the test's failures, each with its line, or else why it could not be run.
func (t Test) Run(ctx context.Context) (failures []error, err error) {
	failures, err = t.console.Test(ctx, t.test)
	return list.Map(failures, t.locate), err
}

func (w writtenTest) resolve(console admin.Console) (admin.Test, error) {
	test := admin.Test{Setup: w.Setup, DeadLetters: w.DeadLetters, Hold: string(w.Hold)}
	faults := []error{required("name", w.Name != "", "say what the test shows")}
	if w.Hold != "" {
		faults = append(faults, setting.Choose("hold", &w.Hold, hold.Reasons...))
	}
	for i, written := range w.Records {
		rec, err := written.resolve(console)
		test.Records, faults = append(test.Records, rec), append(faults, setting.Under(err, "records", strconv.Itoa(i)))
	}
	for i, written := range w.Expect {
		expectation, err := written.resolve()
		test.Expect, faults = append(test.Expect, expectation), append(faults, setting.Under(err, "expect", strconv.Itoa(i)))
	}
	return test, errors.Join(faults...)
}

func (w writtenRecord) resolve(console admin.Console) (rec record.Record, err error) {
	rec = record.Record{Partition: int32(w.Partition), Key: w.Key.Bytes, Value: w.Value.Bytes, Timestamp: cmp.Or(w.Timestamp.at, time.Now())}
	for _, key := range slices.Sorted(maps.Keys(w.Headers)) {
		rec.Headers = append(rec.Headers, record.Header{Key: key, Value: w.Headers[key].Bytes})
	}
	rec.Topic, err = console.TestTopic(w.Topic, rec.Partition)
	return rec, errors.Join(setting.Under(err, "topic"), required("value", w.Value.Given, "write null for a tombstone"))
}

func (w writtenExpectation) resolve() (admin.Expectation, error) {
	cell := func(data yamlconfig.Data) admin.Cell { return admin.Cell{Text: data.Bytes, JSON: data.JSON} }
	rows := list.Map(w.Rows, func(row []yamlconfig.Data) []admin.Cell { return list.Map(row, cell) })
	return admin.Expectation{Query: w.Query, Rows: rows},
		errors.Join(required("query", w.Query != "", "write a SELECT"), required("rows", w.Rows != nil, "write [] for none"))
}

func required(key string, given bool, remedy string) error {
	if given {
		return nil
	}
	return setting.Errorf(key, "is required; %s", remedy)
}
