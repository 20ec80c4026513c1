package localsock

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/winapi"
	"github.com/handoff/handoff/strategy"
)

// checkPeer admits this user at this elevation; Windows has no guests. The
// check is the same at both ends.
func checkPeer(conn *os.File, _ []int) error {
	process, err := openPeer(conn, windows.PROCESS_QUERY_LIMITED_INFORMATION)
	if err != nil {
		return err
	}
	defer windows.Close(process)
	peer, err := winapi.IdentityOf(process)
	if err != nil {
		return peerFailure("read the peer's token", err)
	}
	self, err := winapi.Self()
	if err != nil {
		return fault.OS("read this process's token", err)
	}
	return admit(self, peer)
}

func admit(self, peer winapi.Identity) error {
	switch {
	case peer.SID != self.SID:
		return fault.New(fs.ErrPermission, "user %s does not admit user %s", self.SID, peer.SID)
	case peer.Elevated != self.Elevated:
		return fault.New(fs.ErrPermission, "only one of the two processes is elevated (run as administrator); start both at the same elevation")
	}
	return nil
}

// TakeHandle copies a handle out of the process at the other end of conn.
func TakeHandle(conn *os.File, theirs windows.Handle, rights uint32) (ours windows.Handle, err error) {
	process, err := openPeer(conn, windows.PROCESS_DUP_HANDLE)
	if err != nil {
		return 0, err
	}
	defer windows.Close(process)
	err = windows.DuplicateHandle(process, theirs, windows.CurrentProcess(), &ours, rights, false, 0)
	if errors.Is(err, windows.ERROR_INVALID_HANDLE) || errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return 0, fault.Invalid("DuplicateHandle: %w: the handle is not one with the access offered", err)
	} else if err != nil {
		return 0, fault.OS("DuplicateHandle", err)
	}
	return ours, nil
}

// openPeer opens the process at the other end. If that has died and its ID is
// reused, this is another process; but then conn is dead too, and whatever the
// caller does next on it fails.
func openPeer(conn *os.File, rights uint32) (windows.Handle, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var pid uint32
	if closed := raw.Control(func(h uintptr) {
		if err = windows.GetNamedPipeClientProcessId(windows.Handle(h), &pid); err == nil && pid == windows.GetCurrentProcessId() {
			err = windows.GetNamedPipeServerProcessId(windows.Handle(h), &pid)
		}
	}); closed != nil {
		return 0, closed
	}
	if err != nil {
		return 0, peerFailure("identify the peer", err)
	}
	process, err := windows.OpenProcess(rights, false, pid)
	if err != nil {
		return 0, peerFailure("open the peer's process", err)
	}
	return process, nil
}

func peerFailure(step string, err error) error {
	switch {
	case errors.Is(err, windows.ERROR_ACCESS_DENIED):
		return fault.New(fs.ErrPermission, "%s: it runs as another user or at another elevation; start both alike", step)
	case errors.Is(err, windows.ERROR_INVALID_PARAMETER), HungUp(err):
		return fault.New(strategy.ErrPeerGone, "%s: it has closed or died", step)
	}
	return fault.OS(step, err)
}
