package probe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
)

// A Watcher tells when the OS has freed shared memory. It holds no reference
// itself. It is safe for concurrent use.
//
// The kernel drops an inotify watch with the last name, descriptor, mapping and
// in-flight copy of its file, whichever process had them.
type Watcher struct {
	mu      sync.Mutex
	inotify *os.File
	watched map[int]Mapping // by watch descriptor
}

// Watch adds the memory that a process has mapped at addr.
func (w *Watcher) Watch(pid int, addr uintptr) error {
	path, m, err := backing(pid, addr)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inotify == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return fault.New(errors.ErrUnsupported, "inotify: %w", err)
		}
		w.inotify, w.watched = os.NewFile(uintptr(fd), "inotify"), make(map[int]Mapping)
	}
	wd, err := unix.InotifyAddWatch(int(w.inotify.Fd()), path, unix.IN_DELETE_SELF)
	if err != nil {
		return fault.New(errors.ErrUnsupported, "inotify: watch %s: %w", path, err)
	}
	w.watched[wd] = m
	return nil
}

// Remaining describes the watched memory that has not been freed.
func (w *Watcher) Remaining() (descriptions []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inotify == nil {
		return nil, nil
	}
	// The list of live watches, unlike the queue of events, cannot overflow.
	info, err := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", w.inotify.Fd()))
	for line := range strings.Lines(string(info)) {
		var wd int
		if n, _ := fmt.Sscanf(line, "inotify wd:%x", &wd); n == 1 {
			descriptions = append(descriptions, "the memory behind a "+w.watched[wd].String())
		}
	}
	return descriptions, err
}

// Close stops watching.
func (w *Watcher) Close() { _ = w.inotify.Close() }

// Reserved returns how many bytes the OS has set aside for the memory that a
// process has mapped at addr.
func Reserved(pid int, addr uintptr) (int64, error) {
	path, _, err := backing(pid, addr)
	var (
		file   unix.Stat_t
		volume unix.Statfs_t
	)
	if err == nil {
		err = errors.Join(unix.Stat(path, &file), unix.Statfs(path, &volume))
	}
	if err == nil && !slices.Contains([]int64{unix.TMPFS_MAGIC, unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC}, int64(volume.Type)) { //nolint:unconvert // the type depends on GOARCH
		err = fault.New(errors.ErrUnsupported, "a file system of type %#x may be unable to reserve space", volume.Type)
	}
	return file.Blocks * 512, err
}

// Backing returns a path that leads to the memory which a process has mapped at
// addr, for as long as that process holds it.
func Backing(pid int, addr uintptr) (string, error) {
	path, _, err := backing(pid, addr)
	return path, err
}

func backing(pid int, addr uintptr) (string, Mapping, error) {
	m, err := mappingAt(pid, addr)
	if err != nil {
		return "", m, err
	}
	open, _ := filepath.Glob(procPath(pid, "fd/*"))
	privileged := procPath(pid, fmt.Sprintf("map_files/%x-%x", m.Addr, m.Addr+uintptr(m.Size)))
	for _, path := range append([]string{privileged, procPath(pid, "root") + m.Name}, open...) {
		var file unix.Stat_t
		if unix.Stat(path, &file) == nil && objectID(file.Dev, file.Ino) == m.Object {
			return path, m, nil
		}
	}
	return "", m, fault.New(errors.ErrUnsupported, "no name or descriptor leads to the memory behind a %s", m)
}
