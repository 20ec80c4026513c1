//go:build linux || freebsd

package localsock

import "golang.org/x/sys/unix"

func socket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

func accept(listener int) (int, error) {
	fd, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	return fd, err
}

func recvRights(sock int, data []byte) (n, flags int, fds []int, err error) {
	return recvmsg(sock, data, unix.MSG_CMSG_CLOEXEC)
}
