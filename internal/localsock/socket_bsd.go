//go:build darwin || freebsd

package localsock

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/procdir"
)

// bareEndpoint is under /tmp rather than TMPDIR, which two processes may not
// agree on and which can be too long for a socket address.
func bareEndpoint(name string) (string, error) {
	base, err := procdir.OpenBase("/tmp", false)
	if err != nil {
		return "", err
	}
	return filepath.Join(base.Path, name+".sock"), base.Close()
}

func withAddress(endpoint string, use func(unix.Sockaddr) error) error {
	if len(endpoint) > maxPath {
		return fault.Invalid("the socket path %s is longer than the %d bytes that this OS allows", endpoint, maxPath)
	}
	return use(&unix.SockaddrUnix{Name: endpoint})
}

func peerUID(fd int) (int, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Uid), nil
}
