package checkpoint_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lockstep/lockstep/internal/checkpoint"
)

func TestRead(t *testing.T) {
	const a1, a2, b3 = `{"a":{"0":1}}`, `{"a":{"0":2}}`, `{"b":{"1":3}}`
	v1 := func(sources ...string) string { return "v1\n{}\n" + strings.Join(sources, "\n") }
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"batches go by number": {
			map[string]string{"offsets/9": v1(a1), "offsets/10": v1(a2), "offsets/.11.crc": "", "commits/9": "", "commits/10": ""},
			"{10 map[a/0:2] map[a/0:2] false}",
		},
		"a later batch was begun": {map[string]string{"offsets/0": v1(a1), "offsets/1": v1(a2), "commits/0": ""}, "{0 map[a/0:1] map[a/0:2] false}"},
		"other sources, and state": {
			map[string]string{"offsets/0": v1("-", a1, `{"logOffset":4}`, "7", b3), "commits/0": "", "state/0/x": ""},
			"{0 map[a/0:1 b/1:3] map[a/0:1 b/1:3] true}",
		},
		"named sources":        {map[string]string{"offsets/0": "v2\n{}\n0:" + a1 + "\nsecond:" + b3, "commits/0": ""}, "map[a/0:1 b/1:3]"},
		"sources disagree":     {map[string]string{"offsets/0": v1(a1, a2), "commits/0": ""}, "two sources read a/0"},
		"no commit":            {map[string]string{"offsets/0": v1(a1)}, "has a commit"},
		"a commit alone":       {map[string]string{"offsets/1": v1(a1), "commits/0": ""}, "copy the checkpoint again"},
		"an unknown version":   {map[string]string{"offsets/0": "v9\n{}\n" + a1, "commits/0": ""}, "version 1 or 2"},
		"some other directory": {map[string]string{"notes": ""}, "is no Spark checkpoint"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, files := t.TempDir(), fstest.MapFS{}
			for path, text := range c.files {
				files[path] = &fstest.MapFile{Data: []byte(text)}
			}
			if err := os.CopyFS(dir, files); err != nil {
				t.Fatal(err)
			}
			found, err := checkpoint.Read(dir)
			if got := fmt.Sprint(found, err); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
