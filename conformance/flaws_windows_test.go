package conformance_test

import (
	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/strategy"
)

func newSection() windows.Handle {
	section, _ := windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READWRITE, 0, 4096, nil)
	return section
}

var platformFlaws = []flaw{
	{"leaks-handle", "S3/once", "nothing to remain.*descriptor.*section", "", platformDefault, func(_ strategy.Strategy, h *hooks) {
		h.also(func(segment) { newSection() })
	}},
	{"leaks-view", "S3/once", "nothing to remain.*mapping of 4 KiB", "", platformDefault, func(_ strategy.Strategy, h *hooks) {
		h.also(func(segment) {
			section := newSection()
			_, _ = windows.MapViewOfFile(section, windows.FILE_MAP_READ, 0, 0, 0)
			_ = windows.Close(section)
		})
	}},
}
