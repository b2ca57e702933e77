//go:build long

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/broker"
	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/orders"
)

const (
	pipelines = 5
	// badEvery is prime, so that every pipeline gets bad records.
	badEvery = 4999
)

// A fleet is one process with a folder of pipelines. Each has a topic, a group and a table with no key.
type fleet struct {
	*harness.Env
	t               *testing.T
	folder, address string
	topics          [pipelines]*broker.Topic
	process         *harness.Process
	sent            int64
	reloads         int
}

func startFleet(t *testing.T) *fleet {
	port, err := daemon.FreePort()
	must(t, err)
	f := &fleet{Env: harness.New(t), t: t, folder: t.TempDir(), address: daemon.Addr(port)}
	f.Vars = append(f.Vars, "PGAPPNAME=lockstep")
	for i := range pipelines {
		f.DB.Exec(fmt.Sprintf(`CREATE TABLE orders_%d (%s, revision int)`, i, orders.Columns))
		f.topics[i] = f.Topic(orders.Partitions)
		f.write(i)
	}
	f.process = f.Start("run", "-c", f.folder)
	f.DB.Await(`SELECT count(owner) FROM kafka_offsets`, strconv.Itoa(pipelines*orders.Partitions))
	return f
}

// write saves a pipeline's file, which differs from one reload to the next.
func (f *fleet) write(i int) {
	draft := f.Config(fmt.Sprintf(`
group: %s_%d
kafka: {topics: [%s], assignment: %s}
http: {listen: %q}
tables: [{name: orders_%[2]d, columns: {revision: '%[6]d'}}]`,
		f.Group, i, f.topics[i].Name, []string{"direct", "group"}[i%2], f.address, f.reloads))
	must(f.t, os.Rename(draft, filepath.Join(f.folder, fmt.Sprintf("orders_%d.yaml", i))))
}

// reload replaces the next pipeline in turn, and waits for that. The first is spared, to show what grows only with age.
func (f *fleet) reload() {
	f.reloads++
	i := 1 + f.reloads%(pipelines-1)
	rows := fmt.Sprintf(` FROM kafka_offsets WHERE consumer_group = '%s_%d'`, f.Group, i)
	former := f.DB.Text(`SELECT min(owner::text)` + rows)
	f.write(i)
	must(f.t, syscall.Kill(f.process.PID(), syscall.SIGHUP))
	f.DB.Await(`SELECT count(*)`+rows+` AND owner <> '`+former+`'`, strconv.Itoa(orders.Partitions))
}

// sendThrough deals the orders up to a number over the pipelines.
func (f *fleet) sendThrough(last int64) {
	var records [pipelines][]broker.Record
	for f.sent < last {
		f.sent++
		record := orders.New(f.sent).Record()
		if f.sent%badEvery == 0 {
			record.Value = []byte("not JSON")
		}
		records[f.sent%pipelines] = append(records[f.sent%pipelines], record)
	}
	for i, topic := range f.topics {
		topic.Produce(records[i]...)
	}
}

// expectEachOnce waits for every record to be a row or a dead letter.
func (f *fleet) expectEachOnce() {
	all := `TABLE orders_0`
	for i := 1; i < pipelines; i++ {
		all += fmt.Sprintf(` UNION ALL TABLE orders_%d`, i)
	}
	bad := f.sent / badEvery
	f.DB.Await(`SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM kafka_dead_letters) FROM (`+all+`) stored`,
		fmt.Sprintf("%d|%[1]d|%d", f.sent-bad, bad))
	fmt.Printf("%d pipelines, %d reloads, %d records: %d rows, %d dead letters\n", pipelines, f.reloads, f.sent, f.sent-bad, bad)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
