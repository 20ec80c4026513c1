package external

import (
	"context"
	"fmt"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/handoff/handoff/internal/lease"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/registry"
)

// exitTime is how long a plugin whose host has gone may take to clean up.
const exitTime = 5 * time.Second

// Serve is the whole of a plugin's main function. It calls open once, with the
// host's lease and allow_uids, and serves that strategy, whose segments must be
// [strategy.Backed]. It closes the strategy and ends the process when the host
// closes or dies. What the plugin writes to stderr goes to the host's.
func Serve(open registry.Factory) {
	if err := serve(open); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(open registry.Factory) error {
	endpoint := os.Getenv(envVariable)
	if endpoint == "" {
		return fmt.Errorf("%s is a handoff strategy plugin: name it as the command of a [plugins.NAME] table", os.Args[0])
	}
	_ = os.Unsetenv(envVariable)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a log line to a dead host must not cut the clean-up short
	calls, err := dialHost(endpoint, forCalls)
	if err != nil {
		return err
	}
	objects, err := dialHost(endpoint, forObjects)
	if err != nil {
		return err
	}
	removeSocket, err := confineSocket()
	if err != nil {
		return err
	}
	defer removeSocket()

	lease.Pulse = make(chan struct{})
	s := newService(open, objects, removeSocket)
	defer s.close()
	server := rpc.NewServer()
	if err := server.RegisterName("Strategy", s); err != nil {
		return err
	}
	go func() {
		defer s.end()
		plugin.Serve(&plugin.ServeConfig{HandshakeConfig: handshake, Plugins: pluginSet, GRPCServer: plugin.DefaultGRPCServer, Logger: hclog.NewNullLogger()})
	}()
	go server.ServeCodec(watchedCodec{jsonrpc.NewServerCodec(calls), s})
	<-s.life.Done()
	time.AfterFunc(exitTime, func() { os.Exit(1) })
	return nil
}

func dialHost(endpoint string, purpose byte) (*os.File, error) {
	conn, err := localsock.Dial(context.Background(), endpoint, nil)
	if err == nil {
		_, err = conn.Write([]byte{purpose})
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the host: %w", err)
	}
	return conn, nil
}

// A watchedCodec tells the service of requests in the order of their arrival,
// which net/rpc's goroutines do not keep, and of the host's end.
type watchedCodec struct {
	rpc.ServerCodec
	service *service
}

func (c watchedCodec) ReadRequestHeader(r *rpc.Request) error {
	err := c.ServerCodec.ReadRequestHeader(r)
	if err != nil {
		c.service.end()
	}
	return err
}

func (c watchedCodec) ReadRequestBody(body any) error {
	err := c.ServerCodec.ReadRequestBody(body)
	if r, ok := body.(*request); ok && err == nil {
		c.service.expect(r.Call)
	}
	return err
}
