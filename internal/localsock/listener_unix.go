//go:build unix

package localsock

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/token"
)

type listener struct {
	file *os.File
	path string      // "" for an abstract socket
	made fs.FileInfo // the socket file, to tell it from a successor's

	// spare is a descriptor that is given up to accept a connection. A process
	// that has run out can then still tell its caller so.
	mu     sync.Mutex
	spare  int // -1 while in use
	closed bool
}

func listen(endpoint string, guests bool) (*listener, error) {
	fd, err := socket()
	if err != nil {
		return nil, fault.OS("socket", err)
	}
	l := &listener{file: os.NewFile(uintptr(fd), "listener"), spare: -1}
	if strings.HasPrefix(endpoint, "@") {
		err = bind(fd, endpoint)
	} else {
		err = l.bindPath(fd, endpoint, guests)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	l.replenish()
	return l, nil
}

func bind(fd int, endpoint string) error {
	err := withAddress(endpoint, func(addr unix.Sockaddr) error { return unix.Bind(fd, addr) })
	if errors.Is(err, unix.EADDRINUSE) {
		return errInUse
	}
	if err == nil {
		err = unix.Listen(fd, math.MaxInt16) // the OS lowers this to its own limit
	}
	if err != nil {
		return fault.OS("bind", err)
	}
	return nil
}

func (l *listener) bindPath(fd int, path string, guests bool) error {
	defer lockParent(path)()
	if err := removeDead(path); err != nil {
		return err
	}
	err := bind(fd, path)
	if err == nil {
		l.made, err = os.Lstat(path)
	}
	if err != nil {
		return err
	}
	l.path = path
	if guests {
		return os.Chmod(path, 0o666) // checkPeer decides who gets in
	}
	return os.Chmod(path, 0o600)
}

// lockParent keeps two new listeners from each taking the other's socket for
// dead, as it seems to be between bind and listen. Any program may hold that
// lock for its own ends, so the wait is short and failure is not an error.
func lockParent(path string) (unlock func()) {
	if token.Valid(filepath.Base(filepath.Dir(path))) {
		return func() {} // a process directory has one listener, whose process holds that very lock
	}
	dir, err := unix.Open(filepath.Dir(path), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for errors.Is(unix.Flock(dir, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		if backOff(ctx) != nil {
			break
		}
	}
	return func() { _ = unix.Close(dir) }
}

func removeDead(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing to remove; bind reports a bad path
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fault.New(fs.ErrExist, "%s exists and is not a socket", path)
	}
	fd, err := connect(path)
	switch {
	case err == nil:
		return errors.Join(errInUse, unix.Close(fd))
	case errors.Is(err, unix.EAGAIN):
		return errInUse
	case errors.Is(err, unix.ECONNREFUSED):
		return os.Remove(path)
	case errors.Is(err, unix.ENOENT):
		return nil
	}
	return fault.OS("probe the socket that is there", err)
}

func (l *listener) accept() (*os.File, error) {
	raw, err := l.file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var conn int
	if err := await(raw.Read, func(fd int) (err error) {
		// Even an accept that finds nobody takes up a descriptor for a moment,
		// and it may be the last one, which a handler needs.
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); n <= 0 {
			return cmp.Or(err, error(unix.EAGAIN))
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.spend()
		if conn, err = accept(fd); err != nil {
			l.save(fd)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return newConn(conn), nil
}

// replenish takes a spare descriptor again, if one is free.
func (l *listener) replenish() {
	_ = control(l.file, func(fd int) error { // fails once closed, when none is wanted
		l.mu.Lock()
		defer l.mu.Unlock()
		l.save(fd)
		return nil
	})
}

func (l *listener) save(fd int) {
	if l.spare >= 0 || l.closed {
		return
	}
	if spare, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, unix.Stderr+1); err == nil {
		l.spare = spare
	}
}

func (l *listener) spend() {
	if l.spare >= 0 {
		_ = unix.Close(l.spare)
		l.spare = -1
	}
}

func (l *listener) close() (err error) {
	// The file goes while the socket still answers, so that no successor can
	// have replaced it between the look and the removal.
	if info, statErr := os.Lstat(l.path); statErr == nil && os.SameFile(info, l.made) {
		err = os.Remove(l.path)
	}
	l.mu.Lock()
	l.closed = true
	l.spend()
	l.mu.Unlock()
	// A child between fork and exec shares the socket, and would keep it
	// answering for a moment.
	_ = control(l.file, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_RDWR) })
	return errors.Join(err, l.file.Close())
}
