package main

import (
	"os"
	"testing"

	"github.com/lockstep/lockstep/cmd/lockstep/pipelinetest"
	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestMain(m *testing.M) { postgres.Main(m) }

func TestTheHandler(t *testing.T) {
	schema, err := os.ReadFile("schema.sql")
	if err != nil {
		t.Fatal(err)
	}
	db := postgres.New(t)
	db.Exec(string(schema))
	config.Kafka = etl.Kafka{Brokers: []string{"unused:9092"}, Topics: []string{"readings"}}
	pipeline, err := etl.New(db.Pool, config)
	if err != nil {
		t.Fatal(err)
	}
	pipelinetest.Run(t, pipeline, "lockstep_test.yaml")
}
