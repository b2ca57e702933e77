// Package registry runs a schema registry with Confluent's API inside the
// process, on loopback, and makes it fail on demand.
package registry

import (
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// The types of schema.
const (
	Avro     = sr.TypeAvro
	Protobuf = sr.TypeProtobuf
	JSON     = sr.TypeJSON
)

// Options are a registry's demands on its clients.
type Options struct {
	// Authorization is the header that each request must have, if it is set.
	Authorization string
	// TLS makes the registry serve HTTPS.
	TLS *tls.Config
}

// A Server is a running registry.
type Server struct {
	URL string

	store    *srfake.Registry
	server   *httptest.Server
	fault    atomic.Pointer[Fault]
	requests atomic.Int64
}

// Start starts a registry. The caller must Close it.
func Start(opts Options) *Server {
	s := &Server{store: srfake.NewRegistry(srfake.WithAuth(opts.Authorization), srfake.WithGlobalCompat(sr.CompatNone))}
	routes := http.NewServeMux()
	routes.Handle("/", s.store.Handler())
	routes.HandleFunc("POST /subjects/{subject}/versions", s.register)
	// Confluent's serializers ask which subjects belong to a topic.
	routes.Handle("GET /associations/", http.HandlerFunc(Answer(http.StatusOK, "[]")))
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if fault := s.fault.Load(); fault != nil {
			(*fault)(w, r)
		} else {
			routes.ServeHTTP(w, r)
		}
	}))
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.server.TLS = opts.TLS; opts.TLS != nil {
		s.server.StartTLS()
	} else {
		s.server.Start()
	}
	s.URL = s.server.URL
	return s
}

// New returns a registry that lasts as long as the test.
func New(t testing.TB, opts Options) *Server {
	s := Start(opts)
	t.Cleanup(s.Close)
	return s
}

// Close stops the registry.
func (s *Server) Close() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Requests returns how many requests have come, the failed ones too.
func (s *Server) Requests() int { return int(s.requests.Load()) }

// A Schema is a registered schema.
type Schema struct{ sr.SubjectSchema }

// Register adds a version to a subject.
func (s *Server) Register(subject string, kind sr.SchemaType, text string, references ...sr.SchemaReference) (Schema, error) {
	_, version, err := s.store.RegisterSchema(subject, sr.Schema{Schema: text, Type: kind, References: references})
	if err != nil {
		return Schema{}, err
	}
	registered, _ := s.store.GetSchema(subject, version)
	return Schema{registered}, nil
}

// Add is Register for tests.
func (s *Server) Add(t testing.TB, subject string, kind sr.SchemaType, text string, references ...sr.SchemaReference) Schema {
	t.Helper()
	schema, err := s.Register(subject, kind, text, references...)
	if err != nil {
		t.Fatalf("registering %s: %v", subject, err)
	}
	return schema
}

// register answers with the GUID too, which srfake leaves out, and which a
// serializer needs to write a header.
func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var posted sr.Schema
	var schema Schema
	err := json.NewDecoder(r.Body).Decode(&posted)
	if err == nil {
		schema, err = s.Register(r.PathValue("subject"), posted.Type, posted.Schema, posted.References...)
	}
	if err == nil {
		err = json.NewEncoder(w).Encode(schema.SubjectSchema)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
}

// Frame puts the schema's id before body. A Protobuf body starts with its
// message indexes: a zero byte for the first message.
func (s Schema) Frame(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 1, 5+len(body)), uint32(s.ID)), body...)
}

// Header returns the schema's GUID as a header holds it.
func (s Schema) Header() []byte {
	guid := uuid.MustParse(s.GUID)
	return append([]byte{1}, guid[:]...)
}

// As returns a reference to the schema under a name: a type's in Avro, a file's
// in Protobuf.
func (s Schema) As(name string) sr.SchemaReference {
	return sr.SchemaReference{Name: name, Subject: s.Subject, Version: s.Version}
}
