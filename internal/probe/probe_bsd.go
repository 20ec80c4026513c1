//go:build unix && !linux

package probe

import (
	"errors"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
)

var errBlind = fault.New(errors.ErrUnsupported, "other processes are not measured on %s", runtime.GOOS)

// Adopt is unsupported here.
func Adopt() error { return errBlind }

// Descendants is unsupported here.
func Descendants() ([]Process, error) { return nil, errBlind }

// CPUTime is unsupported here.
func CPUTime(int) (time.Duration, error) { return 0, errBlind }

// Inspect is unsupported here.
func Inspect(int) (Holdings, error) { return Holdings{}, errBlind }

// Reserved is unsupported here.
func Reserved(int, uintptr) (int64, error) { return 0, errBlind }

// Backing is unsupported here.
func Backing(int, uintptr) (string, error) { return "", errBlind }

// A Watcher is unsupported here.
type Watcher struct{}

// Watch is unsupported here.
func (*Watcher) Watch(pid int, addr uintptr) error {
	_, err := mappingAt(pid, addr)
	return err
}

// Remaining is unsupported here.
func (*Watcher) Remaining() ([]string, error) { return nil, errBlind }

// Close does nothing.
func (*Watcher) Close() {}

func stopped(pid int) bool {
	state, err := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return err != nil || strings.ContainsAny(string(state), "TZ")
}

// Alive reports whether a process has yet to end and be waited for.
func Alive(pid int) bool { return unix.Kill(pid, 0) == nil }
