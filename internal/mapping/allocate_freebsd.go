package mapping

import (
	"errors"
	"math/bits"

	"golang.org/x/sys/unix"
)

func allocate(fd int, offset, length int64) error {
	if bits.UintSize < 64 {
		return errors.ErrUnsupported // offsets would take two registers each
	}
	// posix_fallocate returns its error number as its result.
	result, _, errno := unix.Syscall(unix.SYS_POSIX_FALLOCATE, uintptr(fd), uintptr(offset), uintptr(length))
	if errno == 0 {
		errno = unix.Errno(result)
	}
	switch errno {
	case 0:
		return nil
	case unix.EINVAL: // how ZFS says that it cannot reserve
		return errors.ErrUnsupported
	}
	return errno
}
