package spin

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// moveAside moves this thread to another CPU if one is idle, and leaves its
// affinity as it was. The kernel wakes a thread on its waker's CPU, above all in
// a virtual machine, and takes tens of milliseconds to part the two again.
func moveAside() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() < 2 || runnable() > allowed.Count() {
		return
	}
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	others := allowed
	others.Clear(int(cpu))
	if unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // a superset of what was just accepted
	}
}

// runnable returns how many of the machine's threads want a CPU, or a huge
// number if that is unknown.
func runnable() int {
	var average string
	threads := 1 << 30
	data, _ := os.ReadFile("/proc/loadavg")
	_, _ = fmt.Sscanf(string(data), "%s %s %s %d/", &average, &average, &average, &threads)
	return threads
}
