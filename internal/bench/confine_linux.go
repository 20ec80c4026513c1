package bench

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// confined calls start on a thread whose children get only so many CPUs, unless
// that is 0.
func confined(cpus int, start func() error) error {
	var allowed, few unix.CPUSet
	if cpus == 0 {
		return start()
	} else if err := unix.SchedGetaffinity(0, &allowed); err != nil || allowed.Count() < cpus {
		return fmt.Errorf("%w: it needs %d CPUs", ErrMissing, cpus)
	}
	for cpu := 0; few.Count() < cpus; cpu++ {
		if allowed.IsSet(cpu) {
			few.Set(cpu)
		}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.SchedSetaffinity(0, &few); err != nil {
		return err
	}
	defer unix.SchedSetaffinity(0, &allowed) //nolint:errcheck // it was allowed a moment ago
	return start()
}
