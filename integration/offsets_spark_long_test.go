//go:build long

package integration

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
	"github.com/lockstep/lockstep/integration/harness/maven"
)

func TestLockstepCarriesOnFromARealSparkJob(t *testing.T) {
	t.Parallel()
	classPath, err := maven.ClassPath(
		"org.apache.spark:spark-sql_2.13:4.3.0", "org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0", "org.postgresql:postgresql:42.7.15")
	if err != nil {
		t.Fatal(err)
	}
	env, first := newLog(t, 2)
	second := env.Topic(1)
	first.Produce(append(numbered(0, 1, 300), numbered(1, 301, 400)...)...)
	second.Produce(numbered(0, 401, 500)...)

	job, err := maven.Java(classPath, "-Xmx1g", "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir="+t.TempDir(),
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		filepath.Join(harness.Root(t), "integration", "testdata", "SparkJob.java"),
		env.Brokers, first.Name, second.Name, jdbcURLOf(t, env.DB.URL), "checkpoint")
	if err != nil {
		t.Fatal(err)
	}
	job.Dir, job.Env = env.Dir, append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
	if log, err := job.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log[max(0, len(log)-8000):])
	}
	awaitOnce(env, 500)

	first.Produce(append(numbered(0, 501, 600), numbered(1, 601, 700)...)...)
	second.Produce(numbered(0, 701, 800)...)
	expectWords(t, importOffsets(env, 0, intoL, "--from-checkpoint", "checkpoint", "--allow-duplicates"), "Batch 1 is the last")
	env.Drain(intoL)
	awaitOnce(env, 800)
}

func jdbcURLOf(t *testing.T, databaseURL string) string {
	parsed, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := parsed.User.Password()
	return "jdbc:postgresql://" + parsed.Host + parsed.Path + "?" + url.Values{"user": {parsed.User.Username()}, "password": {password}}.Encode()
}
