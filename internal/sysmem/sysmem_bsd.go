//go:build darwin || freebsd

package sysmem

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Bounds returns the machine's memory. Segments here are files, which the OS
// can write out, so all of it counts as free.
func Bounds() []Bound {
	name := "hw.physmem"
	if runtime.GOOS == "darwin" {
		name = "hw.memsize"
	}
	total, err := unix.SysctlUint64(name)
	if err != nil {
		return nil
	}
	return []Bound{{"the machine", int64(total), int64(total), "ask for less, or free some memory"}}
}
