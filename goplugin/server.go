package goplugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/invite"
)

const (
	envVariable = "HANDOFF_PLUGIN"

	joinTime = time.Minute            // as long as go-plugin waits by default
	exitTime = 500 * time.Millisecond // for main to return once the host has gone
)

var (
	invitation = sync.OnceValue(func() invite.Invitation { return invite.Take(envVariable) })
	pluginNode atomic.Pointer[handoff.Node]
)

// metadataKey is private to one Link, so that metadata which a plugin passes on
// to another names no call there.
func metadataKey(name string) string { return "handoff-" + name[:min(len(name), 8)] }

// Node returns the plugin's Node, from which handlers allocate. It has the
// host's configuration. If the host did not call [Adopt], the error matches
// [errors.ErrUnsupported].
func Node() (*handoff.Node, error) {
	if node := pluginNode.Load(); node != nil {
		return node, nil
	}
	return nil, rpcError(fault.New(errors.ErrUnsupported, "there is no shared memory: the host must call goplugin.Adopt, and the plugin goplugin.Server"))
}

// Server wraps the GRPCServer of a [plugin.ServeConfig], such as
// [plugin.DefaultGRPCServer], so that its handlers can exchange Buffers.
//
// When the host closes the link or dies, the server stops, so that plugin.Serve
// returns, and half a second later the process exits. Under a host that did not
// call [Adopt], Server changes nothing.
func Server(newServer func([]grpc.ServerOption) *grpc.Server) func([]grpc.ServerOption) *grpc.Server {
	return func(opts []grpc.ServerOption) *grpc.Server {
		if invitation().Name == "" || pluginNode.Load() != nil {
			return newServer(opts)
		}
		node, x, err := join(invitation())
		if err != nil {
			// go-plugin quotes the first line of stdout in the host's error.
			fmt.Println("goplugin: connect to the host:", strings.NewReplacer("\n", " ", "|", "/").Replace(err.Error()))
			os.Exit(1)
		}
		pluginNode.Store(node)
		h := handlers{x, metadataKey(invitation().Name)}
		// Ours come first, nearest the wire, so that later interceptors see Buffers.
		server := newServer(append([]grpc.ServerOption{grpc.ChainUnaryInterceptor(h.unary), grpc.ChainStreamInterceptor(h.stream)}, opts...))
		go func() {
			x.serve()
			time.AfterFunc(exitTime, func() { os.Exit(1) })
			_ = node.Close()
			server.Stop()
		}()
		return server
	}
}

func join(in invite.Invitation) (*handoff.Node, *exchange, error) {
	ctx, cancel := context.WithTimeout(context.Background(), joinTime)
	defer cancel()
	node, err := in.Open()
	if err != nil {
		return nil, nil, err
	}
	var conns [2]*handoff.Conn
	for i := range conns {
		if conns[i], err = node.Dial(ctx, in.Name); err == nil {
			_, err = conns[i].Recv(ctx) // the greeting
		}
		if err != nil {
			return nil, nil, errors.Join(err, node.Close())
		}
	}
	return node, newExchange(conns[1], conns[0], false), nil
}

type handlers struct {
	exchange *exchange
	key      string
}

// claim returns nil for a call without Buffers. Otherwise it shows the Buffers
// of the call's first message, and the caller must call done.
func (h handlers) claim(ctx context.Context) (*call, error) {
	values := metadata.ValueFromIncomingContext(ctx, h.key)
	if len(values) == 0 {
		return nil, nil
	}
	id, _ := strconv.ParseUint(values[len(values)-1], 10, 64) // no call is numbered 0
	x := h.exchange
	x.mu.Lock()
	defer x.mu.Unlock()
	x.drain()
	c := x.calls[id]
	if c == nil || c.claimed {
		return nil, rpcError(fault.New(handoff.ErrGone, "the call's Buffers are gone: it was given up, or gRPC itself retried it (retry in an interceptor instead)"))
	}
	c.claimed, c.current, c.inbox = true, c.inbox[0], c.inbox[1:]
	return c, nil
}

func (c *call) done() {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	c.end()
	release(c.current)
	c.current, c.returned = nil, true
}

func (h handlers) unary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	c, err := h.claim(ctx)
	if err != nil {
		return nil, err
	} else if c == nil {
		return handle(ctx, req)
	}
	defer c.done()
	reply, err := handle(context.WithValue(ctx, callKey{}, c), req)
	if err == nil {
		err = c.sendAttached(ctx)
	}
	return reply, err
}

func (h handlers) stream(server any, s grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	c, err := h.claim(s.Context())
	if err != nil {
		return err
	} else if c == nil {
		return handle(server, s)
	}
	defer h.exchange.notify(c.id) // the host may go on sending
	defer c.done()
	return handle(server, &serverStream{s, c, context.WithValue(s.Context(), callKey{}, c)})
}

type serverStream struct {
	grpc.ServerStream
	call *call
	ctx  context.Context
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendMsg(m any) error {
	if err := s.call.sendAttached(s.ctx); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(m)
}

func (s *serverStream) RecvMsg(m any) error {
	s.call.show(nil) // before the wait: the host may need that memory for the next message
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	bufs, err := s.call.take()
	s.call.show(bufs)
	return err
}
