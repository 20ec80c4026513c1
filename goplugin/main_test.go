package goplugin_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/goplugin"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/testenv"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleEnv); role != "" {
		servePlugin(role)
	}
	actor.ServeIfChild()
	goleak.VerifyTestMain(m)
}

var (
	ok       = testenv.OK
	mentions = testenv.Mentions
)

func clientConfig(role string) *plugin.ClientConfig {
	return &plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugin.PluginSet{"test": testPlugin{}}, Cmd: pluginCommand(role),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(), Stderr: os.Stderr,
	}
}

func pluginCommand(role string) *exec.Cmd {
	self, _ := os.Executable()
	cmd := exec.Command(self)
	cmd.Env = []string{roleEnv + "=" + role, "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	return cmd
}

func dispense(client *plugin.Client) (*grpc.ClientConn, error) {
	protocol, err := client.Client()
	if err != nil {
		return nil, err
	}
	conn, err := protocol.Dispense("test")
	if err != nil {
		return nil, err
	}
	return conn.(*grpc.ClientConn), nil
}

// A host is a Node with a running plugin.
type host struct {
	testing.TB
	ctx    context.Context
	node   *handoff.Node
	link   *goplugin.Link
	client *plugin.Client
	conn   *grpc.ClientConn
}

func openNode(t testing.TB, cfg config.Config) *handoff.Node {
	node, err := handoff.Open(cfg)
	ok(t, err)
	t.Cleanup(func() { ok(t, node.Close()) })
	return node
}

func newHost(t testing.TB) host {
	return start(t, openNode(t, config.Config{}), clientConfig("plugin"))
}

// start adopts the plugin unless node is nil.
func start(t testing.TB, node *handoff.Node, cc *plugin.ClientConfig) host {
	t.Helper()
	h := host{TB: t, ctx: testenv.Context(t), node: node}
	var err error
	if node != nil {
		h.link, err = goplugin.Adopt(node, cc)
		ok(t, err)
		t.Cleanup(func() { ok(t, h.link.Close()) })
	}
	h.client = plugin.NewClient(cc)
	t.Cleanup(h.client.Kill)
	h.conn, err = dispense(h.client)
	ok(t, err)
	return h
}

func (h host) filled(size int, seed uint64) handoff.Buffer {
	b, err := h.node.Alloc(h.ctx, size)
	ok(h, err)
	h.Cleanup(b.Release)
	ok(h, pattern.Fill(b.Bytes(), seed))
	return b
}

func (h host) do(ctx context.Context, request string, opts ...grpc.CallOption) (string, error) {
	out := new(text)
	err := h.conn.Invoke(ctx, doName, &text{Value: []byte(request)}, out, opts...)
	return string(out.Value), err
}

// exchange sends a filled Buffer with verb, and checks the one that comes back.
func (h host) exchange(ctx context.Context, verb string, size int, seed uint64) error {
	in := h.filled(size, seed)
	defer in.Release()
	var out []handoff.Buffer
	if _, err := h.do(ctx, fmt.Sprint(verb, " ", seed), goplugin.With(in), goplugin.Collect(&out)); err != nil {
		return err
	}
	return checkOne(out, size, seed+1)
}

func checkOne(bufs []handoff.Buffer, size int, seed uint64) error {
	defer handoff.Message{Buffers: bufs}.Release()
	if len(bufs) != 1 || len(bufs[0].Bytes()) != size {
		return fmt.Errorf("got %d buffers, want one of %d bytes", len(bufs), size)
	}
	return pattern.Check(bufs[0].Bytes(), seed)
}

// settled waits until no memory is held at either end. Its calls carry no
// Buffers, so they flush nothing out.
func (h host) settled() {
	h.Helper()
	testenv.Eventually(h, "every Buffer is back", func() bool {
		theirs, err := h.do(h.ctx, "stats")
		ok(h, err)
		ours := h.node.Stats()
		return ours.InUseBytes+ours.BorrowedBytes+ours.RetiredBytes == 0 && strings.HasPrefix(theirs, "0 held")
	})
}
