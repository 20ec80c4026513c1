package goplugin

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/invite"
	"github.com/handoff/handoff/internal/token"
)

// A Link is a host's shared-memory connection to one run of one plugin.
type Link struct {
	key      string // of the gRPC metadata that numbers a call
	lastCall atomic.Uint64
	exchange atomic.Pointer[exchange] // set before the plugin serves, if it ever is

	stop context.CancelFunc
	done chan struct{}
}

// ownDialOption marks what Adopt adds, so that a later Adopt can remove it.
type ownDialOption struct{ grpc.DialOption }

// Adopt changes cc so that the plugin which it starts gets node's configuration
// and can exchange Buffers with node. Call it last before [plugin.NewClient],
// and again, with a new Cmd, for each restart. The caller must close the Link.
//
// A plugin that uses [Server] exits when the Link or its Node is closed, or this
// process dies. Any other plugin still serves calls without Buffers.
//
// A plugin can read every slab of node that it is sent a part of. Plugins that
// must not see each other's data need separate Nodes.
func Adopt(node *handoff.Node, cc *plugin.ClientConfig) (*Link, error) {
	if cc.Cmd == nil && cc.RunnerFunc == nil {
		return nil, fault.New(errors.ErrUnsupported, "goplugin: adopt: the configuration starts no plugin; set Cmd or RunnerFunc")
	}
	invitation() // go-plugin would let this process's own invitation override the plugin's
	name := token.New()
	env, err := invite.Env(envVariable, name, node.Config())
	if err != nil {
		return nil, fmt.Errorf("goplugin: adopt: %w", err)
	}
	listener, err := node.Listen(name)
	if err != nil {
		return nil, fmt.Errorf("goplugin: adopt: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &Link{key: metadataKey(name), stop: stop, done: make(chan struct{})}
	go l.serve(ctx, listener)

	addEnv(cc, env)
	others := slices.DeleteFunc(slices.Clone(cc.GRPCDialOptions), func(o grpc.DialOption) bool {
		_, ours := o.(ownDialOption)
		return ours
	})
	// Ours come last, nearest the wire, and so see each attempt of a retried call.
	cc.GRPCDialOptions = append(others, //nolint:gocritic // others is a copy
		ownDialOption{grpc.WithChainUnaryInterceptor(l.unary)}, ownDialOption{grpc.WithChainStreamInterceptor(l.stream)})
	return l, nil
}

func addEnv(cc *plugin.ClientConfig, env []string) {
	run := cc.RunnerFunc
	if run == nil {
		cc.Cmd.Env = append(slices.Clip(cc.Cmd.Env), env...)
		return
	}
	cc.RunnerFunc = func(log hclog.Logger, cmd *exec.Cmd, dir string) (runner.Runner, error) {
		// After a restart the newest of these wrappers runs first.
		if !slices.ContainsFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, envVariable+"=") }) {
			cmd.Env = append(cmd.Env, env...)
		}
		return run(log, cmd, dir)
	}
}

// serve greets each connection before the plugin goes on. That fixes their
// order, and means that a plugin which serves gRPC has an exchange or never will.
func (l *Link) serve(ctx context.Context, listener *handoff.Listener) {
	defer close(l.done)
	defer listener.Close()
	control, err := listener.Accept(ctx)
	if err != nil {
		return
	}
	defer control.Close()
	defer context.AfterFunc(ctx, func() { _ = control.Close() })()
	_ = control.Send(ctx, nil) // a plugin that has died shows at the next step
	data, err := listener.Accept(ctx)
	if err != nil {
		return
	}
	_ = listener.Close()
	x := newExchange(data, control, true)
	l.exchange.Store(x)
	_ = data.Send(ctx, nil)
	x.serve()
}

// Close ends the Link, and with it the plugin. Buffers that were collected stay
// valid until they are released. Close always returns nil.
func (l *Link) Close() error {
	l.stop()
	<-l.done
	return nil
}
