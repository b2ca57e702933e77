package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// Options adjust a Server. The zero value is a durable server, in UTC, that
// trusts every connection from loopback.
type Options struct {
	// Release, if set, is the major version to run in place of the usual one.
	Release int
	// Settings are lines of postgresql.conf, such as "wal_level": "logical".
	Settings map[string]string
	// HBA holds lines of pg_hba.conf. They come before the line that trusts
	// everyone, and must let the user postgres in without a password.
	HBA []string
	// Files are written, by name, into the data folder: server.crt and
	// server.key, for instance.
	Files map[string][]byte
}

// Server is a PostgreSQL cluster of its own in a temporary folder. Its
// superuser is postgres. Its methods are not for concurrent use.
type Server struct {
	Port    int
	DataDir string

	bin     string
	dir     *daemon.Dir
	account daemon.Account
	process *daemon.Process
}

// NewServer creates a cluster and starts it. The caller must Close it.
func NewServer(opts Options) (*Server, error) {
	bin, err := binDir()
	if opts.Release != 0 {
		bin, err = releaseDir(opts.Release)
	}
	if err != nil {
		return nil, err
	}
	account, err := daemon.Unprivileged()
	if err != nil {
		return nil, err
	}
	port, err := daemon.FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := daemon.TempDir("postgres")
	if err != nil {
		return nil, err
	}
	s := &Server{Port: port, DataDir: filepath.Join(dir.Path, "data"), bin: bin, dir: dir, account: account}
	if err = s.create(opts); err == nil {
		err = s.Start()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) create(opts Options) error {
	if err := s.account.Own(s.dir.Path); err != nil {
		return err
	}
	locale := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		locale = "en_US.UTF-8"
	}
	if err := daemon.Run(s.Command("initdb", "--pgdata", s.DataDir, "--username=postgres", "--auth=trust",
		"--encoding=UTF8", "--locale="+locale, "--no-sync")); err != nil {
		return err
	}
	conf := fmt.Appendf(nil, "listen_addresses = '%s'\nport = %d\nunix_socket_directories = ''\ntimezone = 'UTC'\nlc_messages = 'C'\n",
		daemon.Loopback, s.Port)
	for name, value := range opts.Settings {
		conf = fmt.Appendf(conf, "%s = '%s'\n", name, strings.ReplaceAll(value, "'", "''"))
	}
	hba := strings.Join(opts.HBA, "\n") + "\nhost all all 127.0.0.1/32 trust\nhost replication all 127.0.0.1/32 trust\n"
	err := errors.Join(s.WriteFile("postgresql.conf", conf), s.WriteFile("pg_hba.conf", []byte(hba)))
	for name, content := range opts.Files {
		err = errors.Join(err, s.WriteFile(name, content))
	}
	return err
}

// URL returns the superuser's address of the database postgres.
func (s *Server) URL() string {
	return "postgres://postgres@" + daemon.Addr(s.Port) + "/postgres?sslmode=disable"
}

// Command prepares one of PostgreSQL's programs, such as pg_basebackup, to run
// as the owner of the data folder.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	return s.account.Command(s.dir.Path, filepath.Join(s.bin, program), args...)
}

// WriteFile writes a file into the data folder, for the server's eyes only.
func (s *Server) WriteFile(name string, content []byte) error {
	path := filepath.Join(s.DataDir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return s.account.Own(path)
}

// Start starts a stopped or crashed server again, on the same port, and waits
// until it accepts connections.
func (s *Server) Start() error {
	process, err := daemon.Start(s.Command("postgres", "-D", s.DataDir), filepath.Join(s.dir.Path, "log"), syscall.SIGQUIT)
	if err != nil {
		return err
	}
	s.process = process
	return process.AwaitReady(func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, s.URL())
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// Stop shuts the server down cleanly, ending its sessions.
func (s *Server) Stop() { s.process.Shutdown(syscall.SIGINT) }

// Crash ends the server with no checkpoint, so that Start runs crash recovery.
func (s *Server) Crash() { s.process.Kill() }

// Log returns everything that the server has logged.
func (s *Server) Log() string { return s.process.Log() }

// Snapshot stops the server, copies its data for Restore, and starts it.
func (s *Server) Snapshot() error { return s.copyWhileStopped(s.DataDir, s.DataDir+".snapshot") }

// Restore stops the server, puts the last Snapshot back, and starts it.
func (s *Server) Restore() error { return s.copyWhileStopped(s.DataDir+".snapshot", s.DataDir) }

func (s *Server) copyWhileStopped(from, to string) error {
	s.Stop()
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if err := daemon.Run(exec.Command("cp", "-pR", from, to)); err != nil {
		return err
	}
	return s.Start()
}

// Close ends the server and removes its files.
func (s *Server) Close() {
	if s.process != nil {
		s.Crash()
	}
	s.dir.Remove()
}
