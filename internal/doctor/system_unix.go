//go:build unix

package doctor

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/inventory"
	"github.com/handoff/handoff/internal/procdir"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/internal/units"
)

// These are the usual defaults. Less has been lowered on purpose.
const (
	usualDescriptors = 1024
	usualMappings    = 65530
)

func systemChecks(cfg config.Config) []Check {
	checks := []Check{directory(cfg)}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		checks = append(checks, warnIf(limit.Cur < usualDescriptors, "descriptors",
			fmt.Sprintf("%d for each process; file_descriptor takes three a connection and one a slab", limit.Cur),
			"raise the hard limit: ulimit -Hn, docker run --ulimit nofile=, or LimitNOFILE= in the systemd unit"))
	}
	if text, err := os.ReadFile("/proc/sys/vm/max_map_count"); err == nil {
		count, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		checks = append(checks, warnIf(count < usualMappings, "mappings",
			fmt.Sprintf("%d for each process; a connection takes two and a slab one", count), "raise the sysctl vm.max_map_count"))
	}
	detail, err := "can run", procdir.CheckReaper()
	if err != nil {
		detail = fmt.Sprintf("cannot run (%v), so files of killed processes stay until the next start", err)
	}
	return append(checks, warnIf(err != nil, "reaper", detail, "add /bin/sh and rm to the image, or run 'handoff gc'; file_descriptor needs neither without socket_dir"))
}

func directory(cfg config.Config) Check {
	const remedy = "for file_system only: docker run --shm-size, an emptyDir with medium: Memory, another dir in [strategies.file_system], or a lower max_memory"
	dir := cmp.Or(inventory.Setting(cfg, spelling.FileSystem, "dir"), procdir.DefaultParent())
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return warnIf(true, "directory", fmt.Sprintf("%s: %v", dir, err), remedy)
	}
	size, free := int64(fs.Blocks)*int64(fs.Bsize), int64(fs.Bavail)*int64(fs.Bsize) //nolint:unconvert // the types differ by OS
	if size == 0 {
		return warnIf(false, "directory", dir+" has no limit", "")
	}
	return warnIf(free < cfg.MaxMemory, "directory", fmt.Sprintf("%s has %s, of which %s is free", dir, units.Size(size), units.Size(free)), remedy)
}
