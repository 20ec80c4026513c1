//go:build unix

package fd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/inbox"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/internal/procdir"
	"github.com/handoff/handoff/internal/token"
	"github.com/handoff/handoff/strategy"
)

// unlinked is the medium on macOS and FreeBSD. It builds on Linux too, where
// the tests run it. A file has its brief name in the process directory, so a
// kill at that moment leaves nothing either.
type unlinked struct{ dir *procdir.Dir }

func openUnlinked(opts Options) (strategy.Strategy, error) {
	opts.SocketDir = cmp.Or(opts.SocketDir, "/tmp")
	dir, err := openDir(opts)
	if err != nil {
		return nil, err
	}
	return start(opts, dir, unlinked{dir})
}

// openMode is how the descriptor that importers get is opened. The kernel
// refuses a writable mapping of a read-only one.
var openMode = [...]int{strategy.ReadOnly: unix.O_RDONLY, strategy.ReadWrite: unix.O_RDWR}

func (u unlinked) create(ctx context.Context, size int, access strategy.Access) (memory, error) {
	name := token.New()
	writable, err := unix.Openat(u.dir.FD, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return memory{}, fault.OS("create a file in "+u.dir.Path(), err)
	}
	ref := descriptor{shared: writable, own: writable}
	if access == strategy.ReadOnly {
		if ref.shared, err = unix.Openat(u.dir.FD, name, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return memory{}, errors.Join(fault.OS("open", err), u.dir.Unlink(name), unix.Close(writable))
		}
	}
	var mem []byte
	if err = errors.Join(u.dir.Unlink(name), mapping.CheckSpace(writable, size)); err == nil {
		mem, err = mapping.Create(ctx, writable, size)
	}
	if errors.Is(err, strategy.ErrNoSpace) {
		err = fmt.Errorf("in %s: %w; make room there, or set another socket_dir", u.dir.Base.Path, err)
	}
	if err != nil {
		return memory{}, errors.Join(err, ref.Close())
	}
	return memory{Bytes: mem, Access: access, Ref: ref}, nil
}

func (unlinked) seal(int, strategy.Access) error { return nil }

func (unlinked) check(fd int, offer inbox.Offer) error {
	st, err := mapping.CheckFile(fd, offer.Size)
	if err != nil {
		return err
	}
	if st.Nlink != 0 {
		return fault.Invalid("the descriptor's file still has a name")
	}
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_ACCMODE != openMode[offer.Access] {
		return fault.Invalid("the descriptor's mode does not match the access offered")
	}
	return nil
}
