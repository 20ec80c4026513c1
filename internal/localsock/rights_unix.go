//go:build unix

package localsock

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
)

// SendFD writes data, which must be short, with a copy of fd attached.
func SendFD(conn *os.File, data []byte, fd int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return await(raw.Write, func(sock int) error {
		return unix.Sendmsg(sock, data, unix.UnixRights(fd), nil, 0)
	})
}

// RecvFD fills data, and returns the one descriptor that came with it.
func RecvFD(conn *os.File, data []byte) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	var n, flags int
	var fds []int
	err = await(raw.Read, func(sock int) (err error) {
		n, flags, fds, err = recvRights(sock, data)
		return err
	})
	switch {
	case errors.Is(err, unix.EMSGSIZE), err == nil && len(fds) == 0 && flags&unix.MSG_CTRUNC != 0:
		// The two ways in which kernels report that no descriptor was free.
		err = fault.OS("take the descriptor", unix.EMFILE)
	case err != nil:
		err = fault.OS("recvmsg", err)
	case len(fds) != 1 || flags&unix.MSG_CTRUNC != 0:
		err = fault.Invalid("an offer must carry exactly one descriptor")
	default:
		if _, err = io.ReadFull(conn, data[n:]); err == nil {
			return fds[0], nil
		}
	}
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
	return -1, err
}

// recvmsg has room for the most descriptors that a message can carry, since
// some kernels leak those that do not fit.
func recvmsg(sock int, data []byte, how int) (n, flags int, fds []int, err error) {
	oob := make([]byte, unix.CmsgSpace(4*512))
	n, oobn, flags, _, err := unix.Recvmsg(sock, data, oob, how)
	if err != nil {
		return 0, 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(oob[:oobn])
	for _, m := range messages {
		rights, _ := unix.ParseUnixRights(&m) // other kinds of message hold no descriptors
		fds = append(fds, rights...)
	}
	return n, flags, fds, err
}
