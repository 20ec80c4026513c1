package probe

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/winapi"
)

const sectionKind = "section"

// Inspect returns what a process holds.
func Inspect(pid int) (h Holdings, err error) {
	kinds, err := handleKinds()
	if err != nil {
		return h, err
	}
	process, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_INFORMATION|windows.PROCESS_DUP_HANDLE, false, uint32(pid))
	if err != nil {
		return h, err
	}
	defer windows.Close(process)
	handles, err := winapi.Handles(pid)
	for _, entry := range handles {
		target := kinds[entry.Type]
		if target == sectionKind {
			target = describeSection(sectionSize(process, entry.Value))
		}
		if target != "" {
			h.Descriptors = append(h.Descriptors, Descriptor{int(entry.Value), target, entry.Attributes&windows.OBJ_INHERIT != 0})
		}
	}
	h.Mappings = views(process)
	return h, err
}

// views returns nothing if the process ends meanwhile. The query that was under
// way is left behind, since Wine never answers it.
func views(process windows.Handle) []Mapping {
	walked := make(chan []Mapping, 1)
	go func() {
		var found []Mapping
		for addr, size := range winapi.Views(process) {
			found = append(found, Mapping{Addr: addr, Size: size, Name: "view"})
		}
		walked <- found
	}()
	for {
		select {
		case found := <-walked:
			return found
		case <-time.After(50 * time.Millisecond):
			if state, _ := windows.WaitForSingleObject(process, 0); state == windows.WAIT_OBJECT_0 {
				return nil
			}
		}
	}
}

func describeSection(size int64) string { return fmt.Sprintf("%s of %d bytes", sectionKind, size) }

// sectionSize returns 0 if the handle is closed or may not be queried.
func sectionSize(process, handle windows.Handle) int64 {
	var own windows.Handle
	if windows.DuplicateHandle(process, handle, windows.CurrentProcess(), &own, 0, false, windows.DUPLICATE_SAME_ACCESS) != nil {
		return 0
	}
	defer windows.Close(own)
	_, size, _ := winapi.QuerySection(own)
	return size
}

// handleKinds learns this boot's type numbers from a sample of each kind that
// is counted. Events and threads are not: the Go runtime makes them at will.
var handleKinds = sync.OnceValues(func() (map[uint16]string, error) {
	section, sectionErr := windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READWRITE, 0, 1, nil)
	defer windows.Close(section)
	process, processErr := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(os.Getpid()))
	defer windows.Close(process)
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	defer w.Close()
	samples := map[windows.Handle]string{section: sectionKind, process: "process", windows.Handle(r.Fd()): "file or pipe"}
	handles, err := winapi.Handles(os.Getpid())
	kinds := make(map[uint16]string)
	for _, entry := range handles {
		if kind := samples[entry.Value]; kind != "" {
			kinds[entry.Type] = kind
		}
	}
	if err = errors.Join(sectionErr, processErr, err); err == nil && len(kinds) != len(samples) {
		err = fault.New(errors.ErrUnsupported, "the system's handle table does not tell kinds of handles apart")
	}
	return kinds, err
})

// A Watcher tells when the OS has freed shared memory. It holds no reference
// itself. It is safe for concurrent use.
//
// A section lives while there is a handle to it or a view of it. Windows gives
// an ordinary user no identity for one, so the Watcher knows it by its size,
// and looks for that in all descendants.
type Watcher struct {
	mu    sync.Mutex
	sizes []int64
}

// Watch adds the memory that a process has mapped at addr.
func (w *Watcher) Watch(pid int, addr uintptr) error {
	m, err := mappingAt(pid, addr)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && !slices.Contains(w.sizes, m.Size) {
		w.sizes = append(w.sizes, m.Size)
	}
	return err
}

// Remaining describes the watched memory that has not been freed.
func (w *Watcher) Remaining() (descriptions []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	processes, err := Descendants()
	for _, p := range processes {
		h, _ := Inspect(p.PID) // one that has just ended holds nothing
		for _, size := range w.sizes {
			if slices.ContainsFunc(h.Mappings, func(m Mapping) bool { return m.Size == size }) ||
				slices.ContainsFunc(h.Descriptors, func(d Descriptor) bool { return d.Target == describeSection(size) }) {
				descriptions = append(descriptions, fmt.Sprintf("the memory behind a %s, in %s", describeSection(size), p))
			}
		}
	}
	return descriptions, err
}

// Close does nothing.
func (*Watcher) Close() {}

// Reserved returns how many bytes the OS has set aside for the memory that a
// process has mapped at addr.
func Reserved(pid int, addr uintptr) (int64, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0, err
	}
	defer windows.Close(process)
	region, err := winapi.QueryRegion(process, addr)
	if region.State != windows.MEM_COMMIT {
		return 0, err
	}
	return int64(region.RegionSize), nil
}

// Backing is unsupported here.
func Backing(int, uintptr) (string, error) {
	return "", fault.New(errors.ErrUnsupported, "a section is not a file, and cannot shrink")
}
