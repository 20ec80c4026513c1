//go:build unix

package procdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/token"
)

// A Dir is the directory of one instance.
type Dir struct {
	Base *Base
	Name string // a token
	FD   int    // valid until Close

	reaper *reaper

	mu   sync.Mutex // guards file's offset, and Unlink against Close
	file *os.File   // holds the lock; nil once closed
}

// errSwept means that a sweeper took a new directory for dead before its owner
// could lock it.
var errSwept = errors.New("the new directory was removed by another program")

// Open makes a directory for a new instance under parent, and sweeps the dead
// ones there. With guests, other users can reach what it holds by name.
func Open(parent string, guests bool) (*Dir, error) {
	base, err := OpenBase(parent, guests)
	if err != nil {
		return nil, err
	}
	_ = base.sweep() // what cannot be removed does not hinder this instance
	for range 100 {
		d := &Dir{Base: base, Name: token.New()}
		d.reaper = startReaper(d.Path()) // first, so that the directory is never without one
		if err = d.claim(); err == nil {
			return d, nil
		}
		_ = unix.Unlinkat(base.fd(), d.Name, unix.AT_REMOVEDIR) // it may never have been made
		d.reaper.dismiss()
		if !errors.Is(err, errSwept) {
			break
		}
	}
	return nil, errors.Join(err, base.Close())
}

func (d *Dir) claim() error {
	if err := unix.Mkdirat(d.Base.fd(), d.Name, d.Base.mode); err != nil {
		return fault.OS("mkdir "+d.Path(), err)
	}
	file, err := d.Base.Visit(d.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return errSwept
	} else if err != nil {
		return err
	}
	fd := int(file.Fd())
	var st unix.Stat_t
	if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		// Names are never reused, so if this one still exists it is ours.
		err = unix.Fstatat(d.Base.fd(), d.Name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil {
		err = unix.Fchmod(fd, d.Base.mode) // whatever the umask
	}
	if err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.ENOENT) {
			return errSwept
		}
		return fault.OS("lock "+d.Path(), err)
	}
	d.file, d.FD = file, fd
	return nil
}

// Path returns the directory's absolute path.
func (d *Dir) Path() string { return filepath.Join(d.Base.Path, d.Name) }

// List returns the names in the directory. It needs no free descriptor.
func (d *Dir) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return list(d.file)
}

// Unlink removes a name. It is no error if the name has gone already, as all
// have after Close.
func (d *Dir) Unlink(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		return nil
	}
	return unlink(d.file, name)
}

// Close removes the directory with all that it holds.
func (d *Dir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := errors.Join(d.Base.Remove(d.file), d.file.Close(), d.Base.Close())
	d.file = nil
	d.reaper.dismiss()
	if err != nil {
		return fmt.Errorf("remove %s: %w", d.Path(), err)
	}
	return nil
}
