package fd

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/inbox"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/internal/procdir"
	"github.com/handoff/handoff/strategy"
)

const sizeSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// memfd is the medium on Linux.
type memfd struct{}

func open(opts Options) (strategy.Strategy, error) {
	// Fail now where seals are missing, so that a list of strategies moves on.
	probe, err := memfd{}.create(context.Background(), 0, strategy.ReadOnly)
	if err == nil {
		err = errors.Join(memfd{}.seal(probe.Ref.shared, probe.Access), probe.Ref.Close())
	}
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		return nil, fault.New(errors.ErrUnsupported, `%w: sealed memfds need Linux 5.1; set strategy = "file_system"`, err)
	} else if err != nil {
		return nil, err
	}

	var dir *procdir.Dir
	if opts.SocketDir != "" {
		if dir, err = openDir(opts); err != nil {
			return nil, err
		}
	}
	return start(opts, dir, memfd{})
}

func (memfd) create(ctx context.Context, size int, access strategy.Access) (memory, error) {
	fd, err := unix.MemfdCreate("handoff", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return memory{}, fault.OS("memfd_create", err)
	}
	mem, err := mapping.Create(ctx, fd, size)
	if err != nil {
		return memory{}, errors.Join(err, unix.Close(fd))
	}
	return memory{Bytes: mem, Access: access, Ref: descriptor{fd, fd}}, nil
}

// seal waits for the first export, so that until then Dup can lead to a
// writable mapping.
func (memfd) seal(fd int, access strategy.Access) error {
	seals := sizeSeals
	if access == strategy.ReadOnly {
		seals |= unix.F_SEAL_FUTURE_WRITE // spares the mappings made so far
	}
	// EPERM means that it is sealed already, and the receiver checks how.
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals); err != nil && !errors.Is(err, unix.EPERM) {
		return fault.OS("seal", err)
	}
	return nil
}

func (memfd) check(fd int, offer inbox.Offer) error {
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || seals&sizeSeals != sizeSeals {
		return fault.Invalid("the descriptor is not a memfd sealed against shrinking, growing and further seals")
	}
	if readOnly := seals&(unix.F_SEAL_WRITE|unix.F_SEAL_FUTURE_WRITE) != 0; readOnly != (offer.Access == strategy.ReadOnly) {
		return fault.Invalid("the memfd's write seal does not match the access offered")
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil || fs.Type != unix.TMPFS_MAGIC {
		return fault.Invalid("the memfd is backed by huge pages, which can fault when they run out")
	}
	_, err = mapping.CheckFile(fd, offer.Size) // last, now that the size cannot change
	return err
}
