//go:build unix

package external

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/internal/procdir"
	"github.com/handoff/handoff/strategy"
)

// An object is a descriptor from the plugin, or the reason why there was no
// room for it.
type object struct {
	fd   int
	lost error
}

// sendObject takes over fd.
func sendObject(conn *os.File, call uint64, fd uintptr) (closeObject func(), err error) {
	defer unix.Close(int(fd))
	return func() {}, localsock.SendFD(conn, binary.LittleEndian.AppendUint64(nil, call), int(fd))
}

func receiveObject(conn *os.File) (call uint64, o object, err error) {
	var data [8]byte
	if o.fd, err = localsock.RecvFD(conn, data[:]); errors.Is(err, strategy.ErrNoSpace) {
		o.lost, err = fmt.Errorf("%w: %w", errObjectLost, err), nil
	}
	return binary.LittleEndian.Uint64(data[:]), o, err
}

func (o object) mapAs(size int, access strategy.Access) ([]byte, error) {
	if o.lost != nil {
		return nil, o.lost
	}
	if _, err := mapping.CheckFile(o.fd, size); err != nil {
		return nil, err
	}
	return mapping.Map(o.fd, size, access)
}

func (o object) close() {
	if o.lost == nil {
		_ = unix.Close(o.fd)
	}
}

// confineSocket has go-plugin make its socket in a directory that no death
// leaves behind. That is not under TMPDIR, which may be too long for a socket.
func confineSocket() (remove func(), err error) {
	dir, err := procdir.Open("/tmp", false)
	if err != nil {
		if dir, err = procdir.Open(os.TempDir(), false); err != nil {
			return nil, err
		}
	}
	return sync.OnceFunc(func() { _ = dir.Close() }), os.Setenv("PLUGIN_UNIX_SOCKET_DIR", dir.Path())
}
