package mapping

import (
	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/winapi"
	"github.com/handoff/handoff/strategy"
)

// Rights returns what a handle to a section must allow for access.
func Rights(access strategy.Access) uint32 {
	if access == strategy.ReadWrite {
		return windows.FILE_MAP_READ | windows.FILE_MAP_WRITE
	}
	return windows.FILE_MAP_READ
}

// Map maps the first size bytes of a section. The view outlives the handle.
func Map(section windows.Handle, size int, access strategy.Access) ([]byte, error) {
	if size == 0 {
		return []byte{}, nil
	}
	mem, err := winapi.MapView(section, Rights(access), size)
	if err != nil {
		return nil, fault.OS("MapViewOfFile", err)
	}
	return mem, nil
}

// Unmap undoes Map.
func Unmap(mem []byte) error {
	if len(mem) == 0 {
		return nil
	}
	if err := winapi.UnmapView(mem); err != nil {
		return fault.OS("UnmapViewOfFile", err)
	}
	return nil
}
