package probe

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Inspect returns what a process holds.
func Inspect(pid int) (h Holdings, err error) {
	if h.Descriptors, err = descriptors(pid); err == nil {
		h.Mappings, err = mappings(pid)
	}
	return h, err
}

func descriptors(pid int) (list []Descriptor, err error) {
	entries, err := os.ReadDir(procPath(pid, "fd"))
	for _, entry := range entries {
		target, linkErr := os.Readlink(procPath(pid, "fd/"+entry.Name()))
		info, infoErr := os.ReadFile(procPath(pid, "fdinfo/"+entry.Name()))
		var position, flags int64
		if _, scanErr := fmt.Sscanf(string(info), "pos: %d\nflags: %o", &position, &flags); linkErr != nil || infoErr != nil || scanErr != nil {
			continue // closed meanwhile
		}
		number, _ := strconv.Atoi(entry.Name())
		list = append(list, Descriptor{number, target, flags&unix.O_CLOEXEC == 0})
	}
	return list, err
}

func mappings(pid int) (list []Mapping, err error) {
	text, err := os.ReadFile(procPath(pid, "maps"))
	for line := range strings.Lines(string(text)) {
		var (
			start, end, offset, inode uint64
			major, minor              uint32
			mode                      string
		)
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %x:%x %d", &start, &end, &mode, &offset, &major, &minor, &inode); err != nil {
			return nil, fmt.Errorf("read %q: %w", line, err)
		}
		if strings.HasSuffix(mode, "s") {
			name := strings.ReplaceAll(strings.TrimSpace(strings.SplitN(line, " ", 6)[5]), `\012`, "\n")
			list = append(list, Mapping{uintptr(start), int64(end - start), objectID(unix.Mkdev(major, minor), inode), name})
		}
	}
	return list, err
}

func objectID(device, inode uint64) string { return fmt.Sprintf("%d:%d", device, inode) }

func procPath(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }
