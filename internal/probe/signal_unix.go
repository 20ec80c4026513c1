//go:build unix

package probe

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// Stop stops a process, and waits until it has stopped.
func Stop(ctx context.Context, pid int) error {
	if err := unix.Kill(pid, unix.SIGSTOP); err != nil {
		return err
	}
	for !stopped(pid) && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}

// Continue lets a stopped process run again.
func Continue(pid int) error { return unix.Kill(pid, unix.SIGCONT) }

// Kill kills a process. It does not wait.
func Kill(pid int) error { return unix.Kill(pid, unix.SIGKILL) }

// Reap collects the adopted descendants that have ended. Nothing else in this
// process may be waiting for a child.
func Reap() {
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}
