package handoff_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/testenv"
)

// A container sees the volume at a path of its own, and not where the others do.
type container struct {
	Volume, Path string
	UID          int
}

var (
	childEnter = actor.Define("enter", func(_ context.Context, c container) (none, error) {
		if os.Getpid() != 1 {
			return none{}, errors.New("this process has no namespaces of its own")
		} else if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
			return none{}, err
		}
		return none{}, errors.Join(
			syscall.Mount(c.Volume, c.Path, "", syscall.MS_BIND, ""),
			syscall.Mount("tmpfs", c.Volume, "tmpfs", syscall.MS_RDONLY, ""),
			syscall.Mount("tmpfs", "/dev/shm", "tmpfs", syscall.MS_RDONLY, ""),
			syscall.Setuid(c.UID))
	})
	sidecarListener *handoff.Listener
	childAwait      = actor.Define("await", func(ctx context.Context, name string) (_ none, err error) {
		if name != "" {
			sidecarListener, err = child.node.Listen(name)
		} else {
			child.conn, err = sidecarListener.Accept(ctx)
		}
		return none{}, err
	})
)

func TestSidecarsShareOnlyADirectory(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make the namespaces and become the users")
	}
	for name, c := range map[string]struct {
		strategy, key string
		uids, allow   []int
	}{
		"file_descriptor": {"file_descriptor", "socket_dir", []int{0, 0}, nil},
		"file_system":     {"file_system", "dir", []int{0, 0}, nil},
		"two users":       {"file_descriptor", "socket_dir", []int{65533, 65534}, []int{65533, 65534}},
	} {
		t.Run(name, func(t *testing.T) {
			r, volume := newRig(t), testenv.TempDir(t)
			ok(t, os.Chmod(volume, 0o777|os.ModeSticky))
			enter := func(uid int) (*actor.Process, string) {
				p, err := actor.Start(r.ctx, func(cmd *exec.Cmd) {
					cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET
				})
				if errors.Is(err, os.ErrPermission) {
					t.Skip("root may not make namespaces here: ", err)
				}
				ok(t, err)
				t.Cleanup(p.Kill)
				path := testenv.TempDir(t)
				call(r, childEnter, p, container{volume, path, uid})
				call(r, childOpen, p, config.Config{
					Strategy: []string{c.strategy}, AllowUIDs: c.allow, Strategies: map[string]map[string]any{c.strategy: {c.key: path}},
				})
				return p, filepath.Join(path, "app.sock")
			}
			consumer, socket := enter(c.uids[0])
			call(r, childAwait, consumer, socket)
			producer, socket := enter(c.uids[1])
			call(r, childDial, producer, socket)
			call(r, childAwait, consumer, "")
			call(r, childSend, producer, batch{Count: 10, Size: 300_000})
			producer.Kill() // and with it its namespace and its reaper

			enter(c.uids[1]) // its restart sweeps
			call(r, childHold, consumer, 10)
			if dirs, _ := filepath.Glob(filepath.Join(volume, "handoff-*", "*")); call(r, childVerify, consumer, none{}) != 10 || len(dirs) != 2 {
				t.Errorf("the two live instances have the directories %q", dirs)
			}
		})
	}
}
