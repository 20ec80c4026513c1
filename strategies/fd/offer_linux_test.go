package fd_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/inbox"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/strategies/fd"
	"github.com/handoff/handoff/strategy"
)

func TestInboxRefusesWhatIsNotAsOffered(t *testing.T) {
	const size, sizeSeals = 4096, unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	ctx := testenv.Context(t)
	s, err := fd.Open(fd.Options{})
	testenv.OK(t, err)
	defer s.Close()
	keep := func(number int, err error) int {
		testenv.OK(t, err)
		t.Cleanup(func() { _ = unix.Close(number) })
		return number
	}
	memfd := func(size int64, seals int) int {
		number := keep(unix.MemfdCreate("rogue", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING))
		testenv.OK(t, unix.Ftruncate(number, size))
		_, err := unix.FcntlInt(uintptr(number), unix.F_ADD_SEALS, seals)
		testenv.OK(t, err)
		return number
	}
	good := memfd(size, sizeSeals|unix.F_SEAL_WRITE)
	cases := []struct {
		reason string
		fds    []int
	}{
		{"not a memfd sealed", []int{memfd(size, 0)}},
		{"not a memfd sealed", []int{memfd(size, unix.F_SEAL_GROW|unix.F_SEAL_SEAL|unix.F_SEAL_WRITE)}},
		{"not a memfd sealed", []int{keep(unix.Open(testenv.WriteFile(t, "file", strings.Repeat("x", size)), unix.O_CLOEXEC, 0))}},
		{"not a memfd sealed", []int{keep(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))}},
		{"write seal", []int{memfd(size, sizeSeals)}},
		{"not the 4096 claimed", []int{memfd(1, sizeSeals|unix.F_SEAL_WRITE)}},
		{"exactly one", nil},
		{"exactly one", []int{good, good, good}},
	}
	before, err := probe.Inspect(os.Getpid())
	testenv.OK(t, err)
	for _, c := range cases {
		conn, err := localsock.Dial(ctx, "@handoff/inbox/"+strings.TrimPrefix(string(s.Address()), "fd1:a:"), nil)
		testenv.OK(t, err)
		testenv.OK(t, unix.Sendmsg(int(conn.Fd()), inbox.Offer{Size: size, Access: strategy.ReadOnly}.Encode(), unix.UnixRights(c.fds...), nil, 0))
		reply, _ := io.ReadAll(conn)
		testenv.Mentions(t, string(reply), "\x02", c.reason)
		testenv.OK(t, conn.Close())
	}
	testenv.Eventually(t, "no descriptor remains", func() bool {
		now, _ := probe.Inspect(os.Getpid())
		return len(now.Descriptors) <= len(before.Descriptors)
	})
}
