package main

import (
	"context"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// This file is ordinary go-plugin, and knows nothing of handoff. It stands in
// for what protoc makes of:
//
//	service Filter { rpc Apply(google.protobuf.Int32Value) returns (google.protobuf.Empty); }

const applyMethod = "/example.Filter/Apply"

var (
	handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "EXAMPLE_FILTER", MagicCookieValue: "edges"}
	plugins   = plugin.PluginSet{"filter": filterPlugin{}}
)

type filterPlugin struct{ plugin.NetRPCUnsupportedPlugin }

func (filterPlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "example.Filter", Methods: []grpc.MethodDesc{{MethodName: "Apply", Handler: handleApply}}}, nil)
	return nil
}

//nolint:revive // gRPC's signature
func handleApply(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	width := new(wrapperspb.Int32Value)
	if err := decode(width); err != nil {
		return nil, err
	}
	handle := func(ctx context.Context, _ any) (any, error) { return new(emptypb.Empty), apply(ctx, width) }
	if intercept == nil {
		return handle(ctx, width)
	}
	return intercept(ctx, width, &grpc.UnaryServerInfo{FullMethod: applyMethod}, handle)
}

type filterClient struct{ conn *grpc.ClientConn }

func (filterPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return filterClient{conn}, nil
}

func (c filterClient) Apply(ctx context.Context, width *wrapperspb.Int32Value, opts ...grpc.CallOption) error {
	return c.conn.Invoke(ctx, applyMethod, width, new(emptypb.Empty), opts...)
}

func dispense(client *plugin.Client) (filterClient, error) {
	protocol, err := client.Client()
	if err != nil {
		return filterClient{}, err
	}
	raw, err := protocol.Dispense("filter")
	filter, _ := raw.(filterClient)
	return filter, err
}
