package goplugin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/goplugin"
	"github.com/handoff/handoff/internal/testenv"
)

func wantCode(t testing.TB, err error, code codes.Code, words ...string) {
	t.Helper()
	if status.Code(err) != code {
		t.Fatalf("the error is %v; want one with the code %v", err, code)
	}
	mentions(t, err, words...)
}

// twice is a user's interceptor that retries every call.
func twice(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	_ = invoke(ctx, "/test.Service/Missing", req, reply, cc, opts...)
	return invoke(ctx, method, req, reply, cc, opts...)
}

func TestConcurrentCallsGetTheirOwnBuffers(t *testing.T) {
	for name, adjust := range map[string]func(*plugin.ClientConfig){
		"default":  func(*plugin.ClientConfig) {},
		"AutoMTLS": func(cc *plugin.ClientConfig) { cc.AutoMTLS = true },
		"multiplexed": func(cc *plugin.ClientConfig) {
			cc.AutoMTLS, cc.GRPCBrokerMultiplex = true, true
			// go-plugin's own multiplexer reads os.Stderr while its Serve sets that.
			cc.Cmd.Env = append(cc.Cmd.Env, "GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(testenv.TempDir(t), "race"))
		},
		"interceptor": func(cc *plugin.ClientConfig) {
			cc.GRPCDialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(twice)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			cc := clientConfig("plugin")
			adjust(cc)
			h := start(t, openNode(t, config.Config{}), cc)
			var callers sync.WaitGroup
			for caller := range 16 {
				callers.Go(func() {
					for i := range 20 {
						if err := h.exchange(h.ctx, "next", 1+1000*i, uint64(1000*caller+2*i)); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			callers.Wait()
			h.settled()
		})
	}
}

func TestSizeIsNoConcernOfGRPC(t *testing.T) {
	h := start(t, openNode(t, config.Config{MaxMemory: 1 << 30}), clientConfig("plugin"))
	b, err := h.node.Alloc(h.ctx, 512<<20)
	ok(t, err)
	defer b.Release()
	b.Bytes()[512<<20-1] = 'z'
	last, err := h.do(h.ctx, "last", goplugin.With(b))
	ok(t, err)
	mentions(t, last, "z")
}

func TestBuffersComeBackFromEveryKindOfFailure(t *testing.T) {
	h := newHost(t)
	wantCode(t, h.exchange(h.ctx, "fail", 100, 1), codes.Unknown, "asked to fail")
	h.settled()
	for _, verb := range []string{"hang", "late"} {
		ctx, cancel := context.WithCancel(h.ctx)
		result := make(chan error)
		go func() { result <- h.exchange(ctx, verb, 100, 1) }()
		testenv.Eventually(t, "the plugin holds the Buffer", func() bool {
			stats, _ := h.do(h.ctx, "stats")
			return !strings.HasPrefix(stats, "0 held")
		})
		cancel()
		wantCode(t, <-result, codes.Canceled)
		h.settled()
	}

	b := h.filled(100, 1)
	wantCode(t, h.conn.Invoke(h.ctx, "/test.Service/Missing", new(text), new(text), goplugin.With(b)), codes.Unimplemented)
	cached, err := h.do(metadata.AppendToOutgoingContext(h.ctx, "cached", "yes"), "next 1", goplugin.With(b))
	ok(t, err)
	mentions(t, cached, "from the cache")
	_, err = h.do(h.ctx, "next 1", goplugin.With(b))
	wantCode(t, err, codes.Unimplemented, "must pass goplugin.Collect")
	b.Release()
	_, err = h.do(h.ctx, "next 1", goplugin.With(b))
	testenv.Want(t, err, handoff.ErrClosed)
	h.settled()
}

func TestDeadlinesAtRandomInstantsLeakNothing(t *testing.T) {
	h, random := newHost(t), rand.New(rand.NewPCG(1, 1))
	ok(t, h.exchange(h.ctx, "next", 100, 0))
	for i := range 500 {
		ctx, cancel := context.WithTimeout(h.ctx, time.Duration(random.IntN(1<<random.IntN(11)))*time.Microsecond)
		if err := h.exchange(ctx, "next", 100, uint64(i)); err != nil && status.Code(err) == codes.Unknown && !strings.Contains(err.Error(), "context") && !strings.Contains(err.Error(), "ended") {
			t.Error(err)
		}
		cancel()
	}
	h.settled()
}

func (h host) stream(ctx context.Context, index int, opts ...grpc.CallOption) grpc.ClientStream {
	desc := &service.Streams[index]
	s, err := h.conn.NewStream(ctx, desc, "/test.Service/"+desc.StreamName, opts...)
	ok(h, err)
	return s
}

func TestEachMessageOfAStreamHasItsBuffers(t *testing.T) {
	h := newHost(t)
	var out []handoff.Buffer
	s := h.stream(h.ctx, 0, goplugin.Collect(&out))
	for i := range 30 { // every third message has none
		if i%3 > 0 {
			b := h.filled(i, uint64(i))
			ok(t, goplugin.Attach(s.Context(), b))
			b.Release()
		}
		ok(t, s.SendMsg(&text{Value: fmt.Append(nil, "next ", i)}))
	}
	ok(t, s.CloseSend())
	for i := range 30 {
		if ok(t, s.RecvMsg(new(text))); i%3 > 0 {
			ok(t, checkOne(out, i, uint64(i+1)))
		} else if out != nil {
			t.Fatalf("message %d has %d buffers", i, len(out))
		}
	}
	testenv.Want(t, s.RecvMsg(new(text)), io.EOF)
	h.settled()
}

func TestStreamWithOneReply(t *testing.T) {
	h := newHost(t)
	var out []handoff.Buffer
	b := h.filled(10, 1)
	s := h.stream(h.ctx, 1, goplugin.With(b), goplugin.Collect(&out))
	b.Release()
	ok(t, errors.Join(s.SendMsg(&text{Value: []byte("next 1")}), s.CloseSend(), s.RecvMsg(new(text))))
	ok(t, checkOne(out, 10, 2))
	h.settled()
}

func TestUnreadStreamsHoldUpNobodyAndLeakNothing(t *testing.T) {
	h := newHost(t)
	ctx, cancel := context.WithCancel(h.ctx)
	b := h.filled(10, 1)
	deaf, unheard := h.stream(ctx, 2, goplugin.With()), h.stream(ctx, 0, goplugin.With(b), goplugin.Collect(new([]handoff.Buffer)))
	ok(t, unheard.SendMsg(&text{Value: []byte("next 1")}))
	for range 6000 { // more than a connection queues
		ok(t, errors.Join(goplugin.Attach(deaf.Context(), b), deaf.SendMsg(new(text))))
	}
	ok(t, h.exchange(h.ctx, "next", 100, 1))
	ok(t, goplugin.Attach(deaf.Context(), b))
	b.Release()
	cancel()
	h.settled()
}

func TestHostsConfigWinsOverTheEnvironment(t *testing.T) {
	t.Setenv("HANDOFF_STRATEGY", "auto")
	h := start(t, openNode(t, config.Config{Strategy: []string{"file_system"}, MaxMemory: 12345678}), clientConfig("plugin"))
	stats, err := h.do(h.ctx, "stats")
	ok(t, err)
	mentions(t, stats, "file_system 12345678")
}

func TestEitherSideMayLackHandoff(t *testing.T) {
	plainPlugin := start(t, openNode(t, config.Config{}), clientConfig("plain"))
	plainHost := start(t, nil, clientConfig("plugin"))
	for _, h := range []host{plainPlugin, plainHost} {
		reply, err := h.do(h.ctx, "count")
		ok(t, err)
		mentions(t, reply, "0 buffers")
	}
	wantCode(t, plainPlugin.exchange(plainPlugin.ctx, "next", 1, 1), codes.Unimplemented, "goplugin.Server")
	_, err := plainHost.do(plainHost.ctx, "stats")
	wantCode(t, err, codes.Unimplemented, "goplugin.Adopt")
	_, err = plainHost.do(plainHost.ctx, "count", goplugin.With(plainPlugin.filled(1, 1)))
	wantCode(t, err, codes.Unimplemented, "goplugin.Adopt")
}

func TestBuffersSentAfterTheHandlerReturnedComeBack(t *testing.T) {
	h := newHost(t)
	s := h.stream(h.ctx, 1, goplugin.With())
	_, err := h.do(s.Context(), "count") // which must not pass for the stream
	ok(t, err)
	for range 200 {
		b := h.filled(10, 1)
		ok(t, goplugin.Attach(s.Context(), b))
		b.Release()
		_ = s.SendMsg(new(text)) // io.EOF, once gRPC knows
	}
	h.settled()
}
