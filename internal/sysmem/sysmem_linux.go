package sysmem

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Bounds returns the ceilings that can be read just now.
func Bounds() []Bound { return boundsIn(os.DirFS("/")) }

// Cgroup returns the directory of this process's memory cgroup, or "", and the
// name of the file that holds a limit.
func Cgroup() (dir, limitFile string) {
	_, dir, files := findCgroup(os.DirFS("/"))
	return dir, path.Base(files.limit)
}

func boundsIn(root fs.FS) []Bound {
	var bounds []Bound
	meminfo := read(root, "/proc/meminfo")
	if total := field(meminfo, "MemTotal:"); total > 0 {
		free := field(meminfo, "MemAvailable:") + field(meminfo, "SwapFree:")
		bounds = append(bounds, Bound{"the machine", total << 10, free << 10, "ask for less, or free some memory"})
	}
	mount, dir, files := findCgroup(root)
	for ; mount != "" && strings.HasPrefix(dir, mount); dir = path.Dir(dir) { // an ancestor's limit binds too
		// No limit reads as "max" in version 2, and as a huge number in version 1.
		if limit := number(read(root, dir+files.limit)); limit > 0 && limit < 1<<60 {
			stat := read(root, dir+"/memory.stat")
			cache := field(stat, files.statPrefix+"inactive_file") + field(stat, files.statPrefix+"active_file")
			free := limit - number(read(root, dir+files.usage)) + cache
			bounds = append(bounds, Bound{"the cgroup", limit, free, "ask for less, or raise the container's memory limit"})
		}
		if dir == mount {
			break
		}
	}
	return bounds
}

type cgroupFiles struct{ limit, usage, statPrefix string }

var (
	cgroupV1 = cgroupFiles{"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_"}
	cgroupV2 = cgroupFiles{"/memory.max", "/memory.current", ""}
)

// findCgroup returns where the memory controller is mounted, if it is, and this
// process's directory in it.
func findCgroup(root fs.FS) (mount, dir string, files cgroupFiles) {
	listsMemory := func(list string) bool { return slices.Contains(strings.Split(list, ","), "memory") }
	var group string
	for line := range strings.Lines(read(root, "/proc/self/cgroup")) {
		f := strings.SplitN(strings.TrimSpace(line), ":", 3) // id, controllers, path
		if len(f) == 3 && listsMemory(f[1]) {
			group, files = f[2], cgroupV1
		} else if len(f) == 3 && f[1] == "" && group == "" {
			group, files = f[2], cgroupV2
		}
	}
	for line := range strings.Lines(read(root, "/proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		where, what := strings.Fields(before), strings.Fields(after)
		if len(where) < 5 || len(what) < 3 {
			continue
		}
		if files == cgroupV2 && what[0] == "cgroup2" || files == cgroupV1 && what[0] == "cgroup" && listsMemory(what[2]) {
			// A container may have only its own subtree mounted.
			return where[4], path.Join(where[4], strings.TrimPrefix(group, where[3])), files
		}
	}
	return "", "", files
}

// read returns "" for a file that is missing or cannot be opened: an unknown
// bound refuses nothing.
func read(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return string(data)
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

// field returns the number on the line of text that starts with key.
func field(text, key string) int64 {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key+" "); ok {
			return number(strings.TrimSuffix(rest, "kB\n"))
		}
	}
	return 0
}
