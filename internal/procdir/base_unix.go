//go:build unix

package procdir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/token"
)

const openDir = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// A Base is the per-user directory that holds the instances' directories.
type Base struct {
	Path string // absolute
	file *os.File
	mode uint32
}

// DefaultParent returns where segments are kept unless configured. It is not
// TMPDIR, on which two processes may disagree.
func DefaultParent() string {
	if runtime.GOOS == "linux" {
		return "/dev/shm"
	}
	return "/tmp"
}

// BaseName returns the name of a user's base. Instances that admit guests have
// a base of their own, since others must be able to pass through it.
func BaseName(uid int, guests bool) string {
	name := "handoff-" + strconv.Itoa(uid)
	if guests {
		name += "-guests"
	}
	return name
}

// OpenBase opens this user's base under parent, making it if need be. Anyone
// may write to parent, so a base that is a symbolic link, belongs to another
// user or is open to others is refused.
func OpenBase(parent string, guests bool) (*Base, error) {
	path, err := filepath.Abs(filepath.Join(parent, BaseName(os.Geteuid(), guests)))
	if err != nil {
		return nil, err
	}
	b := &Base{Path: path, mode: 0o700}
	if guests {
		b.mode = 0o711
	}
	if err := unix.Mkdir(path, b.mode); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, fault.OS("mkdir "+path, err)
	}
	fd, err := unix.Open(path, openDir, 0)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return nil, fault.New(fs.ErrPermission, "%s is a symbolic link or a file, not a directory: remove it", path)
	} else if err != nil {
		return nil, fault.OS("open "+path, err)
	}
	b.file = os.NewFile(uintptr(fd), path)
	if err := b.check(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Base) check() error {
	var st unix.Stat_t
	if err := unix.Fstat(b.fd(), &st); err != nil {
		return fault.OS("fstat "+b.Path, err)
	}
	mode := uint32(st.Mode) & 0o777 //nolint:unconvert // the type differs by OS
	switch {
	case int(st.Uid) != os.Geteuid():
		return fault.New(fs.ErrPermission, "%s belongs to uid %d, not to this user: have it removed", b.Path, st.Uid)
	case mode&^b.mode != 0:
		return fault.New(fs.ErrPermission, "%s has mode %o, which lets other users in: remove it, or chmod it to %o", b.Path, mode, b.mode)
	case mode != b.mode: // the umask took bits away
		return b.file.Chmod(fs.FileMode(b.mode))
	}
	return nil
}

func (b *Base) fd() int { return int(b.file.Fd()) }

// Close closes the base. The directory stays, since others may be using it.
func (b *Base) Close() error { return b.file.Close() }

// Visit opens the directory of the instance with the given token.
func (b *Base) Visit(name string) (*os.File, error) {
	path := filepath.Join(b.Path, name)
	fd, err := unix.Openat(b.fd(), name, openDir, 0)
	if err != nil {
		return nil, fault.OS("open "+path, err)
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Dead reports whether the owner of a visited directory is provably gone. If
// so, no owner can lock the directory until it is closed.
func Dead(dir *os.File) bool {
	return unix.Flock(int(dir.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}

// Each visits the directory of every instance.
func (b *Base) Each(visit func(dir *os.File, dead bool) error) error {
	names, err := list(b.file)
	for _, name := range names {
		if !token.Valid(name) {
			continue
		}
		// If this fails, most likely its owner or a sweeper has just removed it.
		if dir, visitErr := b.Visit(name); visitErr == nil {
			err = errors.Join(err, visit(dir, Dead(dir)), dir.Close())
		}
	}
	return err
}

// sweep removes the directories of dead instances.
func (b *Base) sweep() error {
	return b.Each(func(dir *os.File, dead bool) error {
		if !dead {
			return nil
		}
		return b.Remove(dir)
	})
}

// Remove empties and removes a visited directory. It repeats because an
// exporter may link into the directory until the moment that it is gone.
func (b *Base) Remove(dir *os.File) error {
	for {
		err := unix.Unlinkat(b.fd(), filepath.Base(dir.Name()), unix.AT_REMOVEDIR)
		if err == nil || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
			return fault.OS("rmdir "+dir.Name(), err)
		}
		names, err := list(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		for _, name := range names {
			err = errors.Join(err, unlink(dir, name))
		}
		if err != nil {
			return err
		}
	}
}

func list(dir *os.File) ([]string, error) {
	if _, err := dir.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return dir.Readdirnames(-1)
}

func unlink(dir *os.File, name string) error {
	if err := unix.Unlinkat(int(dir.Fd()), name, 0); err != nil && !errors.Is(err, unix.ENOENT) {
		return fault.OS("unlink "+filepath.Join(dir.Name(), name), err)
	}
	return nil
}
