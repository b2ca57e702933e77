package postgres

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// NewReplica copies a running server, and starts the copy as a standby that
// streams from it asynchronously. The caller must Close it.
func (s *Server) NewReplica() (*Server, error) {
	port, err := daemon.FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := daemon.TempDir("replica")
	if err != nil {
		return nil, err
	}
	replica := &Server{Port: port, DataDir: filepath.Join(dir.Path, "data"), bin: s.bin, dir: dir, account: s.account}
	if err = replica.copyFrom(s); err == nil {
		err = replica.Start()
	}
	if err != nil {
		replica.Close()
		return nil, err
	}
	return replica, nil
}

func (s *Server) copyFrom(primary *Server) error {
	if err := s.account.Own(s.dir.Path); err != nil {
		return err
	}
	if err := daemon.Run(s.Command("pg_basebackup", "--dbname", primary.URL(), "--pgdata", s.DataDir,
		"--checkpoint=fast", "--write-recovery-conf", "--no-sync", "--no-manifest")); err != nil {
		return err
	}
	conf, err := os.ReadFile(filepath.Join(s.DataDir, "postgresql.conf"))
	if err != nil {
		return err
	}
	return s.WriteFile("postgresql.conf", fmt.Appendf(conf, "port = %d\n", s.Port))
}
