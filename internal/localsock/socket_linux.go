package localsock

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/fault"
)

// bareEndpoint is abstract, so that it vanishes with its process.
func bareEndpoint(name string) (string, error) {
	return fmt.Sprintf("@handoff/%d/%s", os.Geteuid(), name), nil
}

// withAddress reaches a path too long for a socket address through a
// descriptor of its directory.
func withAddress(endpoint string, use func(unix.Sockaddr) error) error {
	if len(endpoint) > maxPath {
		dir, err := unix.Open(filepath.Dir(endpoint), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(dir)
		endpoint = fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(endpoint))
	}
	if len(endpoint) > maxPath {
		return fault.Invalid("the socket's file name is too long; keep it under 80 bytes")
	}
	return use(&unix.SockaddrUnix{Name: endpoint})
}

func peerUID(fd int) (int, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Uid), nil
}
