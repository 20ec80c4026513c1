//go:build unix

package stream

import (
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// withFD calls do with the descriptor of raw, if raw has one.
func withFD(raw io.Writer, do func(fd int)) {
	if conn, ok := raw.(syscall.Conn); ok {
		if sys, err := conn.SyscallConn(); err == nil {
			_ = sys.Control(func(fd uintptr) { do(int(fd)) })
		}
	}
}

// blocking detects a file that accepts deadlines and ignores them, as one does
// after a call of its Fd method.
func blocking(raw io.Writer) (blocks bool) {
	withFD(raw, func(fd int) {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		blocks = err != nil || flags&unix.O_NONBLOCK == 0
	})
	return blocks
}

// tryWriter returns a function that writes what a non-blocking file takes at
// once. Any other type may have a Write method that must not be bypassed.
func tryWriter(raw io.Writer) func([]byte) int {
	file, ok := raw.(*os.File)
	if !ok {
		return nil
	}
	sys, err := file.SyscallConn()
	if err != nil {
		return nil
	}
	var data []byte
	var n int
	write := func(fd uintptr) { n, _ = unix.Write(int(fd), data) } // the queue's writer meets any error again
	return func(frame []byte) int {
		data, n = frame, 0
		_ = sys.Control(write)
		return max(n, 0)
	}
}

// ignoreSIGPIPE keeps a write to a dead peer from killing this process, which
// Go does if the write is to stdout or stderr and nobody has asked for SIGPIPE.
func ignoreSIGPIPE(raw io.Writer) (restore func()) {
	harmless := signal.Ignored(unix.SIGPIPE)
	withFD(raw, func(fd int) { harmless = harmless || fd > unix.Stderr })
	if harmless {
		return func() {}
	}
	unread := make(chan os.Signal, 1)
	signal.Notify(unread, unix.SIGPIPE)
	return func() { signal.Stop(unread) }
}
