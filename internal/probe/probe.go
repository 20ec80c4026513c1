// Package probe asks the OS what other processes hold, so that a leak check
// trusts no counter of the code under test. It looks only at the processes it
// is pointed to, so the rest of the machine cannot sway it.
//
// On macOS and FreeBSD it can signal but not measure, and says so with
// errors.ErrUnsupported.
package probe

import (
	"fmt"

	"github.com/handoff/handoff/internal/units"
)

// Holdings are what one process has open and mapped.
type Holdings struct {
	Descriptors []Descriptor // on Windows, the handles of sections, files and pipes
	Mappings    []Mapping    // shared ones only
}

// A Descriptor is a file descriptor or a Windows handle.
type Descriptor struct {
	Number      int
	Target      string
	Inheritable bool
}

func (d Descriptor) String() string { return fmt.Sprintf("descriptor %d (%s)", d.Number, d.Target) }

// A Mapping is a range of shared memory.
type Mapping struct {
	Addr   uintptr
	Size   int64
	Object string // the same in every process that maps the same memory; "" if unknown
	Name   string
}

func (m Mapping) String() string {
	return fmt.Sprintf("mapping of %s (%s)", units.Size(m.Size), m.Name)
}

// Beyond describes what h holds and earlier did not.
func (h Holdings) Beyond(earlier Holdings) []string {
	return append(added(earlier.Descriptors, h.Descriptors), added(earlier.Mappings, h.Mappings)...)
}

func added[T comparable](before, after []T) (descriptions []string) {
	known := make(map[T]bool)
	for _, item := range before {
		known[item] = true
	}
	for _, item := range after {
		if !known[item] {
			descriptions = append(descriptions, fmt.Sprint(item))
		}
	}
	return descriptions
}

// MappingAt returns the shared mapping that contains addr.
func (h Holdings) MappingAt(addr uintptr) (Mapping, bool) {
	for _, m := range h.Mappings {
		if m.Addr <= addr && addr-m.Addr < uintptr(m.Size) {
			return m, true
		}
	}
	return Mapping{}, false
}

// A Process is a descendant of this one.
type Process struct {
	PID  int
	Name string
}

func (p Process) String() string { return fmt.Sprintf("process %d (%s)", p.PID, p.Name) }

func mappingAt(pid int, addr uintptr) (Mapping, error) {
	h, err := Inspect(pid)
	if err != nil {
		return Mapping{}, err
	}
	m, ok := h.MappingAt(addr)
	if !ok {
		return m, fmt.Errorf("process %d has no shared mapping at %#x", pid, addr)
	}
	return m, nil
}
