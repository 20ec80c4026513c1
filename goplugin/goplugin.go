// Package goplugin lets ordinary gRPC calls to a hashicorp/go-plugin plugin
// carry Buffers, with no copy and no change to the .proto files.
//
// The host adopts the plugin before it starts it, and passes call options:
//
//	link, err := goplugin.Adopt(node, clientConfig)
//	...
//	defer link.Close()
//	client := plugin.NewClient(clientConfig)
//	...
//	var results []handoff.Buffer
//	reply, err := stub.Filter(ctx, request, goplugin.With(pixels), goplugin.Collect(&results))
//
// The plugin wraps its server, and its handlers use their contexts:
//
//	plugin.Serve(&plugin.ServeConfig{GRPCServer: goplugin.Server(plugin.DefaultGRPCServer), ...})
//	...
//	pixels := goplugin.Buffers(ctx)[0]
//	...
//	err = goplugin.Attach(ctx, result)
//
// # Ownership
//
// [With] and [Attach] lend, as Conn.Send does: the caller keeps its reference.
// The host releases what it collects. What a handler gets from [Buffers] is
// released for it. docs/plugins.md has the details.
package goplugin

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
)

// With is a call option that sends bufs with the request, or with the first
// message of a stream. A stream carries Buffers only if it was opened with With
// or [Collect]; bufs may be empty.
func With(bufs ...handoff.Buffer) grpc.CallOption { return option{tripwire, bufs, nil} }

// Collect is a call option that stores the reply's Buffers in *dst, or on a
// stream those of each message as it is received. The caller must release them.
// After a failure *dst is nil.
func Collect(dst *[]handoff.Buffer) grpc.CallOption { return option{tripwire, nil, dst} }

// Buffers returns the Buffers that came with a handler's request, or with the
// latest message of its stream. They are released when the handler returns or
// receives again; Retain one to keep it.
func Buffers(ctx context.Context) []handoff.Buffer {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return nil
	}
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	return c.current
}

// Attach adds bufs to a handler's reply, or to the next message that is sent on
// a stream, at either end. ctx is the handler's or the stream's. If the host
// does not collect Buffers, the error matches [errors.ErrUnsupported].
func Attach(ctx context.Context, bufs ...handoff.Buffer) error {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok || !c.peerAccepts {
		return rpcError(fault.New(errors.ErrUnsupported, "this call takes no Buffers; the host must pass goplugin.Collect"))
	}
	return c.attach(bufs)
}

// An option is removed from the call by the host's interceptor. Where there is
// none, gRPC meets the tripwire inside, so that Buffers are never silently lost.
type option struct {
	grpc.CallOption
	bufs []handoff.Buffer
	dst  *[]handoff.Buffer
}

var tripwire = grpc.PerRPCCredentials(notAdopted{})

type notAdopted struct{}

func (notAdopted) RequireTransportSecurity() bool { return false }

func (notAdopted) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return nil, status.Error(codes.Unimplemented, "goplugin: Buffers travel only on the main connection to a plugin that goplugin.Adopt prepared")
}

// A statusError has a gRPC code, and still matches the errors of handoff.
type statusError struct{ cause error }

func rpcError(err error) error {
	if err == nil {
		return nil
	}
	return statusError{err}
}

func (e statusError) Error() string { return "goplugin: " + e.cause.Error() }
func (e statusError) Unwrap() error { return e.cause }

func (e statusError) GRPCStatus() *status.Status {
	for _, kind := range []struct {
		err  error
		code codes.Code
	}{
		{context.Canceled, codes.Canceled},
		{context.DeadlineExceeded, codes.DeadlineExceeded},
		{errors.ErrUnsupported, codes.Unimplemented},
		{handoff.ErrPeerGone, codes.Unavailable},
		{handoff.ErrNoSpace, codes.ResourceExhausted},
		{handoff.ErrInvalid, codes.InvalidArgument},
	} {
		if errors.Is(e.cause, kind.err) {
			return status.New(kind.code, e.Error())
		}
	}
	return status.New(codes.FailedPrecondition, e.Error())
}
