package external

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/testenv"
)

func TestCloseDropsAnObjectWhoseReplyNeverCame(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	testenv.OK(t, err)
	host, plugin := os.NewFile(uintptr(ends[0]), "host"), os.NewFile(uintptr(ends[1]), "plugin")
	defer plugin.Close()
	d := &driver{process: &process{cmd: new(exec.Cmd), objects: host}, stopLease: func() {}}
	d.objects = objectReader{conn: host, arrived: make(map[uint64]object)}
	for call := range uint64(2) {
		fd, err := unix.MemfdCreate("object", unix.MFD_CLOEXEC)
		testenv.OK(t, err)
		_, err = sendObject(plugin, call, uintptr(fd))
		testenv.OK(t, err)
	}
	second, err := d.objects.take(1)
	testenv.OK(t, err)
	second.close()
	first := d.objects.arrived[0]

	testenv.OK(t, d.Close())
	if _, err := unix.FcntlInt(uintptr(first.fd), unix.F_GETFD, 0); !errors.Is(err, unix.EBADF) {
		t.Errorf("descriptor %d is still open", first.fd)
	}
}
