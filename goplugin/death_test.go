package goplugin_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/codes"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/goplugin"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/testenv"
)

func TestKilledPluginAndItsSuccessor(t *testing.T) {
	node, cc := openNode(t, config.Config{MaxMemory: 1 << 20}), clientConfig("plugin")
	cc.Cmd.Env = append(cc.Cmd.Env, plugin.EnvUnixSocketDir+"="+testenv.TempDir(t))
	h := start(t, node, cc)
	var held []handoff.Buffer
	b := h.filled(1<<20, 1)
	_, err := h.do(h.ctx, "next 1", goplugin.With(b), goplugin.Collect(&held))
	ok(t, err)

	stuck := make(chan error)
	go func() {
		_, err := h.do(h.ctx, "stick", goplugin.With(b))
		stuck <- err
	}()
	testenv.Eventually(t, "the Buffer is on loan", func() bool { return node.Stats().LentBytes > 0 })
	ok(t, cc.Cmd.Process.Kill())
	wantCode(t, <-stuck, codes.Unavailable)
	_, err = h.do(h.ctx, "next 1", goplugin.With(b))
	wantCode(t, err, codes.Unavailable)
	b.Release()
	h.client.Kill()

	cc.Cmd = pluginCommand("plugin")
	ok(t, start(t, node, cc).exchange(h.ctx, "next", 1<<20, 5)) // the whole budget
	ok(t, checkOne(held, 1<<20, 2))
}

func TestPluginEndsWithItsLink(t *testing.T) {
	h := newHost(t)
	ok(t, h.link.Close())
	testenv.Eventually(t, "the plugin has exited", h.client.Exited)
	testenv.Want(t, h.exchange(h.ctx, "next", 1, 1), handoff.ErrClosed)
}

// busyHost starts a plugin that keeps its files in dir and never ends a call,
// and returns the plugin's process ID.
var busyHost = actor.Define("host", func(ctx context.Context, dir string) (int, error) {
	node, err := handoff.Open(config.Config{Strategy: []string{"file_system"}, Strategies: map[string]map[string]any{"file_system": {"dir": dir}}})
	if err != nil {
		return 0, err
	}
	cc := clientConfig("plugin")
	cc.Cmd.Env = append(cc.Cmd.Env, plugin.EnvUnixSocketDir+"="+filepath.Join(dir, "sockets"))
	if _, err := goplugin.Adopt(node, cc); err != nil {
		return 0, err
	}
	var h host
	if h.conn, err = dispense(plugin.NewClient(cc)); err != nil {
		return 0, err
	}
	b, err := node.Alloc(ctx, 1<<20)
	go func() { _, _ = h.do(context.Background(), "stick", goplugin.With(b)) }()
	for stats := "0"; err == nil && stats[0] == '0'; {
		stats, err = h.do(ctx, "stats")
	}
	return cc.Cmd.Process.Pid, err
})

func TestKilledHostLeavesNothing(t *testing.T) {
	testenv.NeedProbes(t)
	ctx, dir := testenv.Context(t), testenv.TempDir(t)
	ok(t, os.Mkdir(filepath.Join(dir, "sockets"), 0o700))
	p, err := actor.Start(ctx)
	ok(t, err)
	defer p.Kill()
	pid, err := busyHost.Call(ctx, p, dir)
	ok(t, err)
	testenv.Orphan(t, p.PID(), pid)
	testenv.Eventually(t, "no file remains", func() bool {
		left, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
		return len(left) == 0
	})
}
