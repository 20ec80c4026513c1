//go:build linux || freebsd

package spin

import "golang.org/x/sys/unix"

func yieldCPU() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
