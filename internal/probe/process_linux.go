package probe

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Adopt keeps this process's descendants its own, even when their parents die.
func Adopt() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Descendants returns the processes below this one. One that has ended counts
// for as long as a parent other than this process fails to wait for it.
func Descendants() ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	children := make(map[int][]Process)
	self := os.Getpid()
	for _, entry := range entries {
		pid, notPID := strconv.Atoi(entry.Name())
		if notPID != nil {
			continue
		}
		if s, err := readStatus(procPath(pid, "stat")); err == nil && (s.parent != self || !s.ended()) {
			children[s.parent] = append(children[s.parent], Process{pid, s.name})
		}
	}
	list := children[self]
	for i := 0; i < len(list); i++ {
		list = append(list, children[list[i].PID]...)
	}
	return list, err
}

// CPUTime returns how long a process has run.
func CPUTime(pid int) (time.Duration, error) {
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &spent) // the clock of clock_getcpuclockid(3)
	return time.Duration(spent.Nano()), err
}

// Alive reports whether a process has yet to end.
func Alive(pid int) bool {
	s, err := readStatus(procPath(pid, "stat"))
	return err == nil && !s.ended()
}

// stopped reports whether no thread of a process can run.
func stopped(pid int) bool {
	threads, _ := filepath.Glob(procPath(pid, "task/*/stat"))
	for _, path := range threads {
		if s, err := readStatus(path); err == nil && !strings.ContainsAny(s.state, "TtZX") {
			return false
		}
	}
	return true
}

type status struct {
	name, state     string
	parent, threads int
}

// The first thread is a zombie while the others still hold everything.
func (s status) ended() bool { return s.state == "Z" && s.threads <= 1 }

// readStatus reads the format of proc_pid_stat(5).
func readStatus(path string) (status, error) {
	data, err := os.ReadFile(path)
	text := string(data)
	open, shut := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if err != nil || open < 0 {
		return status{}, os.ErrProcessDone
	}
	fields := strings.Fields(text[shut+1:])
	field := func(number int) int {
		n, _ := strconv.Atoi(fields[number-3])
		return n
	}
	return status{text[open+1 : shut], fields[0], field(4), field(20)}, nil
}
