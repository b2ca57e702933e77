package daemon

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"sync"
	"syscall"
)

// Loopback is the only address that the harness listens on.
const Loopback = "127.0.0.1"

// Addr returns the loopback address of port.
func Addr(port int) string { return net.JoinHostPort(Loopback, strconv.Itoa(port)) }

var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// FreePort returns a TCP port that stays ours while a server restarts on it.
// It lies below the range of outgoing connections, and the UDP port of the same
// number, held until this process ends, keeps other test binaries off it.
func FreePort() (int, error) {
	var err error
	for range 1000 {
		port := 20000 + rand.IntN(12000)
		if err = reserve(Addr(port)); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("find a free loopback port: %w", err)
}

func reserve(addr string) error {
	udp, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	// Dialling, unlike a trial Listen, leaves no socket for a child that is
	// being forked at this moment to keep open.
	if conn, err := net.Dial("tcp", addr); err == nil {
		return errors.Join(fmt.Errorf("%s is in use", addr), conn.Close(), udp.Close())
	}
	reservations.Lock()
	defer reservations.Unlock()
	reservations.held = append(reservations.held, udp)
	return nil
}

// Dir is a temporary folder that is removed even if this process is killed.
type Dir struct {
	Path    string
	dismiss func()
}

// TempDir makes a folder, named after purpose, that every user may enter.
func TempDir(purpose string) (*Dir, error) {
	path, err := os.MkdirTemp("", "lockstep-"+purpose+"-")
	if err != nil {
		return nil, err
	}
	// The pause lets the other watchdogs end the servers that write here.
	dismiss, err := watchdog(`sleep 2; rm -rf "$1"`, path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &Dir{Path: path, dismiss: dismiss}, os.Chmod(path, 0o755)
}

// Remove deletes the folder and its contents.
func (d *Dir) Remove() {
	_ = os.RemoveAll(d.Path)
	d.dismiss()
}

// Account is a user for the programs that refuse to run as root.
type Account struct {
	credential *syscall.Credential // nil for the current user
}

// Unprivileged returns the current user, or nobody in place of root.
func Unprivileged() (Account, error) {
	if os.Geteuid() != 0 {
		return Account{}, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return Account{}, fmt.Errorf("PostgreSQL refuses to run as root: %w; run as an ordinary user", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return Account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
}

// Own gives path to the account.
func (a Account) Own(path string) error {
	if a.credential == nil {
		return nil
	}
	return os.Chown(path, int(a.credential.Uid), int(a.credential.Gid))
}

// Command prepares a program to run as the account, in the folder dir.
func (a Account) Command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}

// Run runs cmd to its end. If it fails, the error quotes its output.
func Run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, out)
	}
	return nil
}
