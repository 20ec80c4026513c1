package conformance_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/strategy"
)

// pin returns the path of a segment's file, and a further name for it that is
// the same in every process.
func pin(seg segment) (file, name string) {
	file, _ = probe.Backing(os.Getpid(), uintptr(unsafe.Pointer(&seg.Bytes()[0])))
	var st unix.Stat_t
	_ = unix.Stat(file, &st)
	return file, filepath.Join(os.TempDir(), fmt.Sprint("counted-", st.Ino))
}

var platformFlaws = []flaw{
	{"count-sticks", "death/receiver/kill/while-held", unfreed, "S5/release-order", namedFiles, func(_ strategy.Strategy, h *hooks) {
		h.countInside(func(inner segment, last bool) {
			if _, name := pin(inner); last {
				_ = os.Remove(name)
			}
		})
		h.also(func(seg segment) {
			file, name := pin(seg)
			_ = unix.Linkat(unix.AT_FDCWD, file, unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
		})
	}},
	{"no-reservation", "S1/reserved", "to be reserved.* 0 are", "S1/sizes", namedFiles, func(_ strategy.Strategy, h *hooks) {
		h.after(func(seg segment, created bool) segment {
			if created {
				_ = unix.Madvise(seg.Bytes(), unix.MADV_REMOVE)
			}
			return seg
		})
	}},
	{"sweeps-the-stopped", "death/receiver/stop/in-flight", "Import in the receiver to succeed", "S3/fan-out", namedFiles, func(s strategy.Strategy, _ *hooks) {
		// It takes a process that does not run for dead, as a heartbeat would.
		owners, _ := filepath.Glob(filepath.Join(os.TempDir(), "*", "*", "pid"))
		for _, owner := range owners {
			pid, _ := os.ReadFile(owner)
			if status, _ := os.ReadFile(fmt.Sprintf("/proc/%s/stat", pid)); strings.Contains(string(status), ") T ") {
				_ = os.RemoveAll(filepath.Dir(owner))
			}
		}
		fields := strings.Split(string(s.Address()), ":")
		own := filepath.Join(os.TempDir(), "handoff-"+fields[1], fields[2], "pid")
		_ = os.WriteFile(own, fmt.Append(nil, os.Getpid()), 0o600)
	}},
	{"memory-parked-in-a-socket", "S5/release-order", unfreed, "", platformDefault, func(_ strategy.Strategy, h *hooks) {
		// No process has a descriptor or mapping of it, and it has no name.
		pair, _ := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		h.also(func(seg segment) {
			file, _ := pin(seg)
			fd, _ := unix.Open(file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
			_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(fd), nil, 0)
			_ = unix.Close(fd)
		})
	}},
	{"leaks-helper", "death/all/kill/while-held", `nothing to remain.*the helper process \d+ \(sleep\)`, "", platformDefault, func(strategy.Strategy, *hooks) {
		helper := exec.Command("sleep", "600")
		helper.SysProcAttr = &unix.SysProcAttr{Setsid: true}
		_ = helper.Start()
	}},
	{"inheritable-descriptor", "S9/inheritance", "no descriptor that a child would inherit", "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		fd, _ := unix.Open(os.DevNull, unix.O_RDONLY, 0)
		h.close = func() error { _ = unix.Close(fd); return s.Close() }
	}},
	{"tries-any-size", "S1/impossible-size", "refused at once.*CPU time", "S3/once", platformDefault, func(s strategy.Strategy, h *hooks) {
		h.create = func(ctx context.Context, size int, a access) (segment, error) {
			for size>>30 > 0 && ctx.Err() == nil { //nolint:revive // it only burns time, where the real flaw would eat memory
			}
			return s.Create(ctx, size, a)
		}
	}},
}
