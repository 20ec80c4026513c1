//go:build unix

package mapping

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/sysmem"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/strategy"
)

// chunk is the most page work done between two looks at the context and at the
// memory left.
const chunk = 4 << 20

// Create grows the empty file fd to size bytes, reserves them so that touching
// them cannot fault, and maps them for writing.
func Create(ctx context.Context, fd, size int) ([]byte, error) {
	for done := 0; done < size; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := sysmem.Admit(size - done); err != nil {
			return nil, err
		}
		n := min(chunk, size-done)
		switch err := allocate(fd, int64(done), int64(n)); {
		case err == nil:
			done += n
		case errors.Is(err, errors.ErrUnsupported):
			done = size // a sparse file is the best that this file system offers
		case !errors.Is(err, unix.EINTR):
			return nil, fault.OS("reserve", err)
		}
	}
	if err := unix.Ftruncate(fd, int64(size)); err != nil {
		return nil, fault.OS("ftruncate", err)
	}
	return Map(fd, size, strategy.ReadWrite)
}

// CheckSpace refuses a size that the file system of fd has no room for, so
// that a hopeless Create does not fill it for other programs first.
func CheckSpace(fd, size int) error {
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return fault.OS("fstatfs", err)
	}
	free := max(int64(fs.Bavail), 0) * int64(fs.Bsize) //nolint:unconvert // the types differ by OS
	if unlimited := fs.Blocks == 0; !unlimited && int64(size) > free {
		return fault.New(strategy.ErrNoSpace, "%w: only %s is free", unix.ENOSPC, units.Size(free))
	}
	return nil
}

// CheckFile returns the status of fd if it is a regular file of exactly size
// bytes. A mapping longer than its file would fault when read.
func CheckFile(fd, size int) (unix.Stat_t, error) {
	var st unix.Stat_t
	switch err := unix.Fstat(fd, &st); {
	case err != nil:
		return st, fault.OS("fstat", err)
	case st.Mode&unix.S_IFMT != unix.S_IFREG:
		return st, fault.Invalid("the segment is not a regular file")
	case st.Size != int64(size):
		return st, fault.Invalid("the segment has %d bytes, not the %d claimed", st.Size, size)
	}
	return st, nil
}

// Map maps the first size bytes of fd. The mapping outlives the descriptor.
func Map(fd, size int, access strategy.Access) ([]byte, error) {
	if size == 0 {
		return []byte{}, nil
	}
	prot := unix.PROT_READ
	if access == strategy.ReadWrite {
		prot |= unix.PROT_WRITE
	}
	mem, err := unix.Mmap(fd, 0, size, prot, unix.MAP_SHARED)
	if err != nil {
		return nil, fault.OS("mmap", err)
	}
	return mem, nil
}

// Unmap undoes Map.
func Unmap(mem []byte) error {
	if len(mem) == 0 {
		return nil
	}
	if err := unix.Munmap(mem); err != nil {
		return fault.OS("munmap", err)
	}
	return nil
}
