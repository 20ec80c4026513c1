package futex

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Supported reports whether Wait and Wake do anything.
const Supported = true

// The operations lack FUTEX_PRIVATE_FLAG, so they reach across processes.
const opWait, opWake = 0, 1

// Wait sleeps for at most limit, if word still holds value. It reports whether
// it ended early, which may be for no reason. Only the kernel reads word, so it
// may be read-only, or unmapped by now.
func Wait(word *atomic.Uint64, value uint64, limit time.Duration) bool {
	timeout := unix.NsecToTimespec(int64(limit))
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWait, uintptr(uint32(value)), uintptr(unsafe.Pointer(&timeout)), 0, 0)
	return errno != unix.ETIMEDOUT
}

// Wake ends one Wait on word. It never blocks.
func Wake(word *atomic.Uint64) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWake, 1)
}
