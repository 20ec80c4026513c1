//go:build unix

package handoff_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/internal/testenv"
)

func TestN11_SocketPaths(t *testing.T) {
	r := newRig(t)
	dir := testenv.TempDir(t)
	path := filepath.Join(dir, "a b'$(c)")
	listenerLifecycle(r, path)
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("Close left %v", left)
	}

	ok(t, os.WriteFile(path, []byte("precious"), 0o600))
	_, err := r.node().Listen(path)
	want(t, err, fs.ErrExist)
	if content, _ := os.ReadFile(path); string(content) != "precious" {
		t.Error("Listen replaced a regular file")
	}

	if runtime.GOOS == "linux" { // elsewhere a socket's path has a hard limit
		long := filepath.Join(dir, strings.Repeat("d", 200))
		ok(t, os.Mkdir(long, 0o700))
		listenerLifecycle(r, filepath.Join(long, "socket"))
	}
}

var childUmask = actor.Define("umask", func(_ context.Context, mask int) (int, error) { return syscall.Umask(mask), nil })

func TestN11_OtherUsersNeedConsentFromBothEnds(t *testing.T) {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		t.Skip("needs root on Linux, to run a child as a second user")
	}
	dir := testenv.TempDir(t)
	ok(t, os.Chmod(dir, 0o755))
	for _, c := range []struct{ hostAllows, guestAllows []int }{
		{nil, nil}, {nil, []int{0}}, {[]int{stage.Stranger}, nil}, {[]int{stage.Stranger - 1}, []int{0}}, {[]int{stage.Stranger}, []int{0}},
	} {
		r := newRig(t)
		r.cfg.AllowUIDs = c.hostAllows
		host, path := r.spawn(), filepath.Join(dir, testenv.Name())
		call(r, childUmask, host, 0o077)
		call(r, childListen, host, path)
		r.cfg.AllowUIDs = c.guestAllows
		guest := r.spawn(func(cmd *exec.Cmd) { ok(t, stage.AsStranger.Adjust(cmd)) })
		_, err := childDial.Call(r.ctx, guest, path)
		if c.guestAllows != nil && c.hostAllows != nil && c.hostAllows[0] == stage.Stranger {
			ok(t, err)
			call(r, childSend, guest, batch{1, 1})
		} else {
			want(t, err, fs.ErrPermission)
		}
	}
}
