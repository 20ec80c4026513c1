//go:build unix

package fault

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// exhausted returns the remedy if err says that a resource ran out.
func exhausted(err error) string {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.EMFILE, unix.ETOOMANYREFS:
		var limit unix.Rlimit
		_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // cannot fail for a valid resource
		return fmt.Sprintf("the limit of %d descriptors (RLIMIT_NOFILE) is reached; raise it with ulimit -n", limit.Cur)
	case unix.ENFILE:
		return "the system's limit on open files is reached"
	case unix.ENOMEM, unix.ENOBUFS:
		return "free some memory, or raise the limit on address space (ulimit -v) or mappings (vm.max_map_count)"
	case unix.ENOSPC, unix.EDQUOT:
		return "the file system is full"
	case unix.EFBIG:
		return "raise the limit on file size (ulimit -f)"
	case unix.EMLINK:
		return "the file system allows this segment no more holders"
	}
	return ""
}
