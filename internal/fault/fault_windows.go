package fault

import (
	"errors"

	"golang.org/x/sys/windows"
)

// CommitRemedy is what to do when Windows can commit no more memory.
const CommitRemedy = "ask for less, close other programs, or enlarge the paging file"

// exhausted returns the remedy if err says that a resource ran out.
func exhausted(err error) string {
	errno, _ := errors.AsType[windows.Errno](err)
	switch errno {
	case windows.ERROR_COMMITMENT_LIMIT, windows.ERROR_COMMITMENT_MINIMUM, windows.ERROR_PAGEFILE_QUOTA, windows.ERROR_DISK_FULL:
		return "the commit limit is reached; " + CommitRemedy
	case windows.ERROR_NOT_ENOUGH_MEMORY, windows.ERROR_OUTOFMEMORY, windows.ERROR_NOT_ENOUGH_QUOTA:
		return "free some memory, or raise the memory limit of this process's job"
	case windows.ERROR_NO_SYSTEM_RESOURCES, windows.ERROR_TOO_MANY_OPEN_FILES:
		return "handles or kernel memory ran out; release some segments"
	}
	return ""
}
