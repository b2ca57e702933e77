package deploy

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestDist(t *testing.T) {
	dist := t.TempDir()
	release := "lockstep-v9.8.7-" + runtime.GOOS + "-" + runtime.GOARCH
	run(t, harness.Root(t), "make", "dist", "VERSION=v9.8.7", "DIST="+dist)
	run(t, dist, "sh", "-c", `$(command -v sha256sum || echo shasum -a 256) -c "$0.sha256" && tar -xzf "$0"`, release+".tar.gz")

	for file, text := range map[string]string{"LICENSE": "Apache License", "NOTICE": "Lockstep", "LICENSES-librdkafka.txt": "librdkafka"} {
		if !strings.Contains(read(t, dist, release, file), text) {
			t.Errorf("%s does not say %q", file, text)
		}
	}
	binary := filepath.Join(dist, release, "lockstep")
	expectWorking(t, binary, "v9.8.7")

	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	for _, dep := range info.Deps {
		if strings.HasSuffix(dep.Path, "/kfake") {
			t.Errorf("the binary includes %s", dep.Path)
		}
	}
}

func TestInstallFromAClone(t *testing.T) {
	clone, prefix := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "file://"+harness.Root(t), ".")
	version := strings.TrimSpace(run(t, clone, "git", "describe", "--tags", "--always"))
	run(t, clone, "make", "install", "PREFIX="+prefix)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	expectWorking(t, filepath.Join(prefix, "bin", "lockstep"), version)
}

// TestDockerfile runs the build stage's command on a copy of the build context.
func TestDockerfile(t *testing.T) {
	root, src := harness.Root(t), t.TempDir()
	dockerfile := read(t, root, "Dockerfile")
	instruction := func(pattern string) string {
		t.Helper()
		match := regexp.MustCompile(`(?m)^` + pattern + `$`).FindStringSubmatch(dockerfile)
		if match == nil {
			t.Fatalf("the Dockerfile has no line like %s", pattern)
		}
		return match[1]
	}
	if image := instruction(`FROM golang:([\d.]+)-\w+ AS build`); !strings.Contains(read(t, root, "go.mod"), "\ngo "+image+"\n") {
		t.Errorf("the Dockerfile's Go %s is not that of go.mod", image)
	}
	if user := instruction(`USER (\d+):\d+`); user == "0" {
		t.Error("the image runs as root")
	}

	ignored := strings.Fields(read(t, root, ".dockerignore"))
	entries, err := os.ReadDir(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !slices.Contains(ignored, entry.Name()) {
			run(t, root, "cp", "-R", entry.Name(), src)
		}
	}
	run(t, src, "sh", "-c", "VERSION=v7.6.5; "+instruction(`RUN (?:--\S+ )*(.*)`))
	expectWorking(t, filepath.Join(src, instruction(`COPY --from=build /src/(\S+) /usr/local/bin/`)), "v7.6.5")
}

// expectWorking has a binary name its version and move a record, away from the
// checkout.
func expectWorking(t *testing.T, binary, version string) {
	t.Helper()
	env := harness.New(t)
	if got := run(t, env.Dir, binary, "version"); !strings.Contains(got, version) {
		t.Errorf("version printed %q, want %s", got, version)
	}
	env.DB.Exec(`CREATE TABLE t (id int)`)
	env.Topic(1).Send(`{"id":7}`)
	lockstep := start(t, exec.Command(binary, "run", "--until", "latest", "-c", env.Config(`tables: [{name: t}]`)), env.Dir)
	expectSuccess(t, lockstep)
	env.DB.Expect(`TABLE t`, "7")
}
