//go:build unix

package localsock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/strategy"
)

// maxPath is the longest endpoint that fits a socket address.
const maxPath = len(unix.RawSockaddrUnix{}.Path) - 1

// pathEndpoint makes the path absolute, so that it survives a change of
// directory and cannot pass for an abstract name.
func pathEndpoint(path string) (string, error) { return filepath.Abs(path) }

// Dial connects to endpoint, if this user or one of guests listens there. It
// returns strategy.ErrPeerGone at once if nobody does.
func Dial(ctx context.Context, endpoint string, guests []int) (*os.File, error) {
	fd, err := connect(endpoint)
	for errors.Is(err, unix.EAGAIN) { // the backlog is full
		if err := backOff(ctx); err != nil {
			return nil, err
		}
		fd, err = connect(endpoint)
	}
	switch {
	case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return nil, fault.New(strategy.ErrPeerGone, "nobody is listening")
	case errors.Is(err, unix.EACCES):
		return nil, fault.New(fs.ErrPermission, "the socket is closed to uid %d; its owner must list that in allow_uids", os.Geteuid())
	case err != nil:
		return nil, fault.OS("connect", err)
	}
	conn := newConn(fd)
	if err := checkPeer(conn, guests); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func connect(endpoint string) (fd int, err error) {
	if fd, err = socket(); err != nil {
		return -1, err
	}
	if err = withAddress(endpoint, func(addr unix.Sockaddr) error { return unix.Connect(fd, addr) }); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// newConn keeps a socket off the numbers of a closed stdout or stderr, where Go
// would turn a dead peer into a fatal SIGPIPE.
func newConn(fd int) *os.File {
	if fd <= unix.Stderr {
		if higher, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, unix.Stderr+1); err == nil {
			_ = unix.Close(fd)
			fd = higher
		}
	}
	return os.NewFile(uintptr(fd), "socket")
}

// checkPeer admits this user and guests. The check is the same at both ends.
func checkPeer(conn *os.File, guests []int) error {
	var uid int
	if err := control(conn, func(fd int) (err error) {
		uid, err = peerUID(fd)
		return err
	}); err != nil {
		return fault.OS("read the peer's credentials", err)
	}
	if uid != os.Geteuid() && !slices.Contains(guests, uid) {
		return fault.New(fs.ErrPermission, "uid %d does not admit uid %d; add that to its allow_uids", os.Geteuid(), uid)
	}
	return nil
}

func control(conn *os.File, do func(fd int) error) (err error) {
	raw, rawErr := conn.SyscallConn()
	if rawErr == nil {
		rawErr = raw.Control(func(fd uintptr) { err = do(int(fd)) })
	}
	return errors.Join(rawErr, err)
}

// await calls try until it has a result other than EAGAIN. wait is the Read or
// Write method of a syscall.RawConn.
func await(wait func(func(uintptr) bool) error, try func(fd int) error) (err error) {
	if waitErr := wait(func(fd uintptr) bool {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = try(int(fd))
		}
		return !errors.Is(err, unix.EAGAIN)
	}); waitErr != nil {
		return waitErr
	}
	return err
}

// HungUp reports whether a write failed because the peer had closed its end.
func HungUp(err error) bool {
	return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.ENOTCONN)
}
