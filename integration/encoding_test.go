package integration

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/etl"
	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

func TestADatabaseThatIsNotUTF8StoresAnyReasonAndAnyHold(t *testing.T) {
	t.Parallel()
	server := harness.New(t)
	address, err := url.Parse(server.DB.URL)
	expectNoError(t, err)
	name := address.Path[1:] + "_latin1"
	server.DB.Exec(`CREATE DATABASE ` + name + ` TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'`)
	t.Cleanup(func() {
		_, err := server.DB.Pool.Exec(context.Background(), `DROP DATABASE `+name+` WITH (FORCE)`)
		expectNoError(t, err)
	})
	address.Path = "/" + name
	env := withLog(harness.On(t, postgres.Connect(t, address.String()), server.Brokers))
	env.DB.Exec(`ALTER TABLE l ADD s text`)

	topic := env.Topic(1)
	topic.Send(`{"n":"日本"}`, `{"日本":1}`, `{"s":"日本"}`, `{"n":1,"s":"é"}`)
	env.Drain(intoL)
	env.DB.Expect(fateCountsSQL, "1|0|3|3")
	expectWords(t, retryLetters(env, 1, intoL, "--all"), "failed again 3")
	expectWords(t, printedBy(env, 0, intoL, "dead-letters", "show", "1"), `u65e5`, `{"n":"日本"}`)
	expectWords(t, printedBy(env, 0, intoL, "dead-letters", "discard", "--containing", "日本", "--execute"), "2 invalid_value, 1 unknown_field")

	topic.Send(`{"n":2}`)
	pipeline, err := etl.New(env.DB.Pool, etl.Config{
		Group: env.Group, Kafka: etl.Kafka{Brokers: strings.Split(env.Brokers, ","), Topics: env.Topics},
		Tables:    []etl.Table{{Name: "l"}},
		Transform: func(context.Context, *etl.Message) error { return errors.New("no rate for 円 \x00\xff") },
	})
	expectNoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := pipeline.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	defer running.Wait()
	defer stop()
	expectWords(t, awaitHold(env, "setup"), `no rate for \u5186 \0\ufffd`)
}
