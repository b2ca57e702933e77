package schemaregistry

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/registry"
)

// emptyRegistry notes when it is asked, by the test's fake clock.
type emptyRegistry struct{ asked []time.Time }

func (r *emptyRegistry) RoundTrip(*http.Request) (*http.Response, error) {
	r.asked = append(r.asked, time.Now())
	return &http.Response{StatusCode: http.StatusNotFound, Body: io.NopCloser(strings.NewReader(`{"error_code":40403}`))}, nil
}

func TestUnknownIDsArePaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server emptyRegistry
		client, err := newClient(registry.Config{URL: "http://registry.invalid"}, &server)
		if err != nil {
			t.Fatal(err)
		}
		client.hasRead.Store(true)
		d := client.NewDecoder("value")
		for id := range byte(101) {
			err := d.Decode(t.Context(), new(record.Value), "t", []byte{0, 0, 0, 0, id}, nil)
			if _, rejected := errors.AsType[*record.Reject](err); !rejected {
				t.Fatalf("id %d: %v", id, err)
			}
		}
		if took := server.asked[len(server.asked)-1].Sub(server.asked[0]); took < time.Second {
			t.Errorf("100 look-ups of unknown ids came within %v", took)
		}
	})
}
