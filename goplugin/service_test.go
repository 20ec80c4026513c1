package goplugin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/handoff/handoff/goplugin"
	"github.com/handoff/handoff/internal/pattern"
)

// The test plugin has one unary method and three kinds of stream. A request is
// a verb and a seed, and a reply is text.
type text = wrapperspb.BytesValue

const (
	roleEnv = "HANDOFF_TEST_ROLE"
	doName  = "/test.Service/Do"
)

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "TEST_PLUGIN", MagicCookieValue: "yes"}

var service = grpc.ServiceDesc{
	ServiceName: "test.Service",
	Methods: []grpc.MethodDesc{{MethodName: "Do", Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's signature
		in := new(text)
		if err := decode(in); err != nil {
			return nil, err
		}
		handle := func(ctx context.Context, _ any) (any, error) { return do(ctx, in) }
		if intercept == nil {
			return handle(ctx, in)
		}
		return intercept(ctx, in, &grpc.UnaryServerInfo{FullMethod: doName}, handle)
	}}},
	Streams: []grpc.StreamDesc{
		{StreamName: "Each", ClientStreams: true, ServerStreams: true, Handler: each},
		{StreamName: "Once", ClientStreams: true, Handler: func(_ any, s grpc.ServerStream) error { return answerOne(s) }},
		{StreamName: "Deaf", ClientStreams: true, ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
			<-s.Context().Done()
			return nil
		}},
	},
}

func each(_ any, s grpc.ServerStream) (err error) {
	for err == nil {
		err = answerOne(s)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func answerOne(s grpc.ServerStream) error {
	in := new(text)
	if err := s.RecvMsg(in); err != nil {
		return err
	}
	out, err := do(s.Context(), in)
	if err != nil {
		return err
	}
	return s.SendMsg(out)
}

func do(ctx context.Context, in *text) (*text, error) {
	verb, number, _ := strings.Cut(string(in.Value), " ")
	seed, _ := strconv.ParseUint(number, 10, 64)
	bufs := goplugin.Buffers(ctx)
	switch verb {
	case "last":
		data := bufs[0].Bytes()
		return &text{Value: []byte{data[len(data)-1]}}, nil
	case "stats":
		node, err := goplugin.Node()
		if err != nil {
			return nil, err
		}
		s, cfg := node.Stats(), node.Config()
		return &text{Value: fmt.Append(nil, s.InUseBytes+s.BorrowedBytes, " held; ", s.Strategy, " ", cfg.MaxMemory)}, nil
	case "next", "fail", "hang", "late":
		if verb == "late" {
			<-ctx.Done()
			ctx = context.WithoutCancel(ctx)
		}
		if err := attachNext(ctx, seed); err != nil {
			return nil, err
		}
	}
	switch verb {
	case "fail":
		return nil, errors.New("asked to fail")
	case "hang":
		<-ctx.Done()
	case "stick":
		select {}
	}
	return &text{Value: fmt.Append(nil, len(bufs), " buffers")}, nil
}

// attachNext checks each Buffer of the request against seed, and answers it with
// one that is filled from the next seed.
func attachNext(ctx context.Context, seed uint64) error {
	node, err := goplugin.Node()
	if err != nil {
		return err
	}
	for _, in := range goplugin.Buffers(ctx) {
		out, err := node.Alloc(ctx, len(in.Bytes()))
		if err == nil {
			err = errors.Join(pattern.Check(in.Bytes(), seed), pattern.Fill(out.Bytes(), seed+1), goplugin.Attach(ctx, out))
		}
		if out.Release(); err != nil {
			return err
		}
	}
	return nil
}

type testPlugin struct{ plugin.NetRPCUnsupportedPlugin }

func (testPlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&service, nil)
	return nil
}

func (testPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

// shortCircuit is a user's interceptor that runs outside ours, and answers some
// calls itself.
func shortCircuit(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if len(metadata.ValueFromIncomingContext(ctx, "cached")) > 0 {
		return &text{Value: []byte("from the cache")}, nil
	}
	return handle(ctx, req)
}

func servePlugin(role string) {
	newServer := func(opts []grpc.ServerOption) *grpc.Server {
		return grpc.NewServer(append(opts, grpc.UnaryInterceptor(shortCircuit))...)
	}
	if role != "plain" {
		newServer = goplugin.Server(newServer)
	}
	plugin.Serve(&plugin.ServeConfig{HandshakeConfig: handshake, Plugins: plugin.PluginSet{"test": testPlugin{}}, GRPCServer: newServer})
	os.Exit(0)
}
