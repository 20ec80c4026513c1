package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/goplugin"
	"github.com/handoff/handoff/internal/bench"
)

// A call carries a payload, in a bytes field or as a Buffer, and the plugin
// answers with its last byte.

const method = "/bench.Service/Last"

type field = wrapperspb.BytesValue

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "BENCH_PLUGIN", MagicCookieValue: "1"}

func init() {
	bench.Games["bytes field"] = bench.Game{Lead: leadCalls}
	bench.Games["goplugin"] = bench.Game{Lead: leadCalls}
}

func pluginWorks(suite bench.Suite) []bench.Work {
	w := bench.Work{Name: "go-plugin call", Targets: []bench.Target{
		versus("goplugin", "go-plugin bytes field", 64, 1.3), versus("goplugin", "go-plugin bytes field", 64<<20, 1.0/300),
	}}
	for _, size := range bench.TripSizes {
		w.Contenders = append(w.Contenders,
			suite.Go("goplugin", bench.Spec{Game: "goplugin", Size: size}), suite.Go("go-plugin bytes field", bench.Spec{Game: "bytes field", Size: size}))
	}
	return []bench.Work{w}
}

type service struct{ plugin.NetRPCUnsupportedPlugin }

func (service) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

func (service) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "bench.Service", Methods: []grpc.MethodDesc{{MethodName: "Last", Handler: last}}}, nil)
	return nil
}

//nolint:revive // gRPC's signature
func last(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	in := new(field)
	if err := decode(in); err != nil {
		return nil, err
	} else if intercept == nil {
		return &field{Value: in.Value[len(in.Value)-1:]}, nil
	}
	return intercept(ctx, in, &grpc.UnaryServerInfo{FullMethod: method}, func(ctx context.Context, _ any) (any, error) {
		data := goplugin.Buffers(ctx)[0].Bytes()
		return &field{Value: []byte{data[len(data)-1]}}, nil
	})
}

func servePluginIfChild() {
	if os.Getenv(handshake.MagicCookieKey) == "" {
		return
	}
	plugin.Serve(&plugin.ServeConfig{HandshakeConfig: handshake, Plugins: plugin.PluginSet{"bench": service{}}, GRPCServer: goplugin.Server(func(opts []grpc.ServerOption) *grpc.Server {
		return grpc.NewServer(append(opts, grpc.MaxRecvMsgSize(1<<30), grpc.InitialWindowSize(1<<27), grpc.InitialConnWindowSize(1<<27))...)
	})})
	os.Exit(0)
}

// leadCalls leaves the plugin to be killed with its process group.
func leadCalls(ctx context.Context, s bench.Spec) (func(int) error, error) {
	self, _ := os.Executable()
	cc := &plugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: plugin.PluginSet{"bench": service{}}, Cmd: exec.Command(self),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Logger: hclog.NewNullLogger(),
	}
	node, err := handoff.Open(config.Config{})
	if err == nil && s.Game == "goplugin" {
		_, err = goplugin.Adopt(node, cc)
	}
	if err != nil {
		return nil, err
	}
	client := plugin.NewClient(cc)
	protocol, err := client.Client()
	if err != nil {
		return nil, err
	}
	_ = os.Remove(client.ReattachConfig().Addr.String()) // the kill would leave the socket
	conn, in, out := protocol.(*plugin.GRPCClient).Conn, &field{Value: make([]byte, s.Size)}, new(field)
	call := func(mark byte) error {
		in.Value[s.Size-1] = mark
		return conn.Invoke(ctx, method, in, out)
	}
	if s.Game == "goplugin" {
		call = func(mark byte) error {
			buf, err := node.Alloc(ctx, s.Size)
			if err != nil {
				return err
			}
			defer buf.Release()
			buf.Bytes()[s.Size-1] = mark
			return conn.Invoke(ctx, method, new(field), out, goplugin.With(buf))
		}
	}
	return func(n int) error {
		for i := range n {
			if err := call(byte(i)); err != nil || out.Value[0] != byte(i) {
				return fmt.Errorf("call %d gave %v, %w", i, out.Value, err)
			}
		}
		return nil
	}, nil
}
