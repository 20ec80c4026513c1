//go:build unix

package filesystem

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/strategy"
)

// A file's mode records its access, so no handle can claim more.
var fileMode = [...]uint32{strategy.ReadOnly: 0o400, strategy.ReadWrite: 0o600}

// createFile makes and maps the file name in dir. On failure the caller must
// remove the name.
func createFile(ctx context.Context, dir int, name string, size int, access strategy.Access) ([]byte, error) {
	if err := mapping.CheckSpace(dir, size); err != nil {
		return nil, err
	}
	fd, err := unix.Openat(dir, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, fault.OS("create the file", err)
	}
	defer unix.Close(fd)
	if err := unix.Fchmod(fd, fileMode[access]); err != nil {
		return nil, fault.OS("fchmod", err)
	}
	return mapping.Create(ctx, fd, size)
}

// mapFile checks and maps the file name in dir, with the access that it records.
func mapFile(dir int, name string, size int) ([]byte, strategy.Access, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, 0, fault.OS("stat the segment", err)
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG || int(st.Uid) != os.Geteuid() {
		return nil, 0, fault.Invalid("the segment is not a regular file of this user")
	}
	access, mode := strategy.ReadOnly, unix.O_RDONLY
	if st.Mode&unix.S_IWUSR != 0 {
		access, mode = strategy.ReadWrite, unix.O_RDWR
	}
	// The flags keep a link or FIFO swapped in just now from being followed or waited for.
	fd, err := unix.Openat(dir, name, mode|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, fault.OS("open the segment", err)
	}
	defer unix.Close(fd)
	if _, err := mapping.CheckFile(fd, size); err != nil {
		return nil, 0, err
	}
	mem, err := mapping.Map(fd, size, access)
	return mem, access, err
}
