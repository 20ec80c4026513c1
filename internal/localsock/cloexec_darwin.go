package localsock

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS cannot open a socket close-on-exec. These functions hold off forks
// until the flag is set; none of them blocks.

func socket() (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return prepare(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0))
}

func accept(listener int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, _, err := unix.Accept(listener)
	return prepare(fd, err)
}

func prepare(fd int, err error) (int, error) {
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func recvRights(sock int, data []byte) (n, flags int, fds []int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	n, flags, fds, err = recvmsg(sock, data, 0)
	for _, fd := range fds {
		unix.CloseOnExec(fd)
	}
	return n, flags, fds, err
}
