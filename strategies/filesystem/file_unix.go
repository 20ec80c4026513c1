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

// createFile makes and maps the file name in dir. On failure the caller must
// remove the name.
func createFile(ctx context.Context, dir int, name string, size int) ([]byte, error) {
	if err := mapping.CheckSpace(dir, size); err != nil {
		return nil, err
	}
	fd, err := unix.Openat(dir, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, fault.OS("create the file", err)
	}
	defer unix.Close(fd)
	if err := unix.Fchmod(fd, 0o600); err != nil { // whatever the umask
		return nil, fault.OS("fchmod", err)
	}
	return mapping.Create(ctx, fd, size)
}

// recordedAccess checks the file name in dir, and returns what its mode allows.
// No handle can claim more.
func recordedAccess(dir int, name string) (strategy.Access, error) {
	var st unix.Stat_t
	switch err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
	case err != nil:
		return 0, fault.OS("stat the segment", err)
	case st.Mode&unix.S_IFMT != unix.S_IFREG || int(st.Uid) != os.Geteuid():
		return 0, fault.Invalid("the segment is not a regular file of this user")
	case st.Mode&unix.S_IWUSR != 0:
		return strategy.ReadWrite, nil
	}
	return strategy.ReadOnly, nil
}

// recordAccess precedes every export. Until the first, a file is writable.
func recordAccess(dir int, name string, access strategy.Access) error {
	recorded, err := recordedAccess(dir, name)
	if err != nil || recorded == access || access == strategy.ReadWrite {
		return err
	}
	if err := unix.Fchmodat(dir, name, 0o400, 0); err != nil {
		return fault.OS("chmod", err)
	}
	return nil
}

// openFile opens the file name in dir with the access that it records.
func openFile(dir int, name string) (fd int, access strategy.Access, err error) {
	if access, err = recordedAccess(dir, name); err != nil {
		return -1, 0, err
	}
	mode := unix.O_RDONLY
	if access == strategy.ReadWrite {
		mode = unix.O_RDWR
	}
	// The flags keep a link or FIFO swapped in just now from being followed or waited for.
	if fd, err = unix.Openat(dir, name, mode|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
		return -1, 0, fault.OS("open the segment", err)
	}
	return fd, access, nil
}

// mapFile checks and maps the file name in dir.
func mapFile(dir int, name string, size int) ([]byte, strategy.Access, error) {
	fd, access, err := openFile(dir, name)
	if err != nil {
		return nil, 0, err
	}
	defer unix.Close(fd)
	if _, err := mapping.CheckFile(fd, size); err != nil {
		return nil, 0, err
	}
	mem, err := mapping.Map(fd, size, access)
	return mem, access, err
}
