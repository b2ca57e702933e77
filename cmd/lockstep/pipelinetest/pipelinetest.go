// Package pipelinetest is `lockstep test` for a Go program, whose pipeline may have a transform or a hook.
package pipelinetest

import (
	"errors"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/internal/testfile"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/internal/admin"
)

// Run runs each test of the file at path as a subtest. It needs the pipeline's database, and no Kafka.
func Run(t *testing.T, pipeline *etl.Pipeline, path string) {
	t.Helper()
	tests, err := testfile.Load(admin.Console{Admin: pipeline.Operations}, path)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range tests {
		t.Run(test.Name, func(t *testing.T) {
			failures, err := test.Run(t.Context())
			if err := errors.Join(append(failures, err)...); err != nil {
				t.Error(err)
			}
		})
	}
}
