package mapping

import "golang.org/x/sys/unix"

func allocate(fd int, offset, length int64) error {
	return unix.Fallocate(fd, 0, offset, length)
}
