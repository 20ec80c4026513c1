package goplugin

import (
	"context"
	"errors"
	"io"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
)

var errPlainPlugin = fault.New(errors.ErrUnsupported, "this plugin takes no Buffers; its ServeConfig must use goplugin.Server")

// A request is what our options ask of a call.
type request struct {
	bufs []handoff.Buffer
	dst  *[]handoff.Buffer
}

// splitOptions returns nil if none of opts is ours.
func splitOptions(opts []grpc.CallOption) (r *request, others []grpc.CallOption) {
	for _, o := range opts {
		ours, ok := o.(option)
		if !ok {
			others = append(others, o)
			continue
		}
		if r == nil {
			r = new(request)
		}
		r.bufs = append(r.bufs, ours.bufs...)
		if ours.dst != nil {
			r.dst = ours.dst
		}
	}
	return r, others
}

// deliver hands bufs to the caller, if it wants them.
func (r *request) deliver(bufs []handoff.Buffer) {
	if r.dst != nil {
		*r.dst = bufs
	} else {
		release(bufs)
	}
}

// open tells the plugin of a call, and returns the context that names it.
func (l *Link) open(ctx context.Context, r *request, bufs []handoff.Buffer) (*call, context.Context, error) {
	r.deliver(nil)
	x := l.exchange.Load()
	if x == nil {
		return nil, nil, rpcError(errPlainPlugin)
	}
	x.mu.Lock()
	c := x.open(l.lastCall.Add(1), true)
	x.mu.Unlock()
	kind := opens
	if r.dst != nil {
		kind = opensCollect
	}
	if err := c.send(ctx, kind, bufs); err != nil {
		c.finish()
		return nil, nil, c.explain(err)
	}
	return c, metadata.AppendToOutgoingContext(ctx, l.key, strconv.FormatUint(c.id, 10)), nil
}

// explain prefers the end of the exchange to its symptom.
func (c *call) explain(err error) error {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	if c.exchange.failure != nil {
		return c.whyEnded()
	}
	return err
}

func (l *Link) unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	r, others := splitOptions(opts)
	if r == nil {
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	c, ctx, err := l.open(ctx, r, r.bufs)
	if err != nil {
		return err
	}
	defer c.abandon()
	if err := invoke(ctx, method, req, reply, cc, others...); err != nil {
		return err
	}
	bufs, err := c.take()
	if err == nil {
		c.finish() // the handler has run, so the plugin needs no notice
		r.deliver(bufs)
	} else if !errors.Is(err, errUnpaired) {
		return err
	}
	return nil
}

func (l *Link) stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, start grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	r, others := splitOptions(opts)
	if r == nil {
		return start(ctx, desc, cc, method, opts...)
	}
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	c, ctx, err := l.open(ctx, r, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, callKey{}, c))
	context.AfterFunc(ctx, c.abandon)
	s := &clientStream{call: c, request: r, ctx: ctx, outgoing: outgoing, cancel: cancel, oneReply: !desc.ServerStreams}
	if err = c.attach(r.bufs); err == nil {
		s.ClientStream, err = start(ctx, desc, cc, method, others...)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return s, nil
}

// A clientStream cancels its context at each of the ends that gRPC defines for
// a stream, and that abandons the call.
type clientStream struct {
	grpc.ClientStream
	*request
	call     *call
	ctx      context.Context
	outgoing metadata.MD // the caller's own
	cancel   context.CancelFunc
	oneReply bool
}

// Context leaves out the call's number, which another call must not take over.
func (s *clientStream) Context() context.Context {
	return metadata.NewOutgoingContext(s.ClientStream.Context(), s.outgoing)
}

func (s *clientStream) SendMsg(m any) error {
	err := s.call.sendAttached(s.ctx)
	if err == nil {
		err = s.ClientStream.SendMsg(m)
	} else if s.ctx.Err() != nil {
		err = io.EOF // as gRPC has it: RecvMsg tells why
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.cancel()
	}
	return err
}

func (s *clientStream) RecvMsg(m any) error {
	var bufs []handoff.Buffer
	err := s.ClientStream.RecvMsg(m)
	if err == nil {
		if bufs, err = s.call.take(); errors.Is(err, errUnpaired) {
			err = nil
		}
	}
	if s.deliver(bufs); err != nil || s.oneReply {
		s.cancel()
	}
	return err
}
