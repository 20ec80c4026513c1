package handoff_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/testenv"
)

func TestMain(m *testing.M) {
	actor.ServeIfChild()
	if os.Getenv(stdioEnv) != "" {
		os.Exit(serveStdio())
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop"))
}

var (
	ok         = testenv.OK
	want       = testenv.Want
	eventually = testenv.Eventually
	mentions   = testenv.Mentions
)

const budget = 8 << 20

// A rig makes Nodes of one kind for a test.
type rig struct {
	*testing.T
	ctx   context.Context
	cfg   config.Config
	rings bool
}

func newRig(t *testing.T) rig {
	return rig{t, testenv.Context(t), config.Config{MaxMemory: budget}, true}
}

// eachMode runs test over rings and over the stream, and under both strategies.
func eachMode(t *testing.T, test func(rig)) {
	for _, mode := range []string{"rings/auto", "rings/file_system", "stream/auto"} {
		t.Run(mode, func(t *testing.T) {
			transport, strategy, _ := strings.Cut(mode, "/")
			r := newRig(t)
			r.cfg.Strategy, r.rings = []string{strategy}, transport == "rings"
			test(r)
		})
	}
}

func (r rig) node() *handoff.Node {
	r.Helper()
	n, err := handoff.Open(r.cfg)
	ok(r, err)
	if !r.rings {
		handoff.WithoutRings(n)
	}
	r.Cleanup(func() { ok(r, n.Close()) })
	return n
}

func (r rig) listen(n *handoff.Node) (*handoff.Listener, string) {
	r.Helper()
	name := testenv.Name()
	l, err := n.Listen(name)
	ok(r, err)
	return l, name
}

func (r rig) accept(l *handoff.Listener) *handoff.Conn {
	r.Helper()
	conn, err := l.Accept(r.ctx)
	ok(r, err)
	return conn
}

func (r rig) connect(a, b *handoff.Node) (atA, atB *handoff.Conn) {
	r.Helper()
	l, name := r.listen(b)
	defer l.Close()
	atA, err := a.Dial(r.ctx, name)
	ok(r, err)
	return atA, r.accept(l)
}

// pair returns a Node, its end of a connection, and the other end.
func (r rig) pair() (n *handoff.Node, out, in *handoff.Conn) {
	r.Helper()
	n = r.node()
	out, in = r.connect(n, r.node())
	return n, out, in
}

// filled returns a Buffer that is released when the test ends, at the latest.
func (r rig) filled(n *handoff.Node, size int, seed uint64) handoff.Buffer {
	r.Helper()
	b, err := n.Alloc(r.ctx, size)
	ok(r, err)
	r.Cleanup(b.Release)
	ok(r, pattern.Fill(b.Bytes(), seed))
	return b
}

// give sends a filled Buffer and releases it.
func (r rig) give(n *handoff.Node, to *handoff.Conn, size int, seed uint64) {
	r.Helper()
	b := r.filled(n, size, seed)
	ok(r, to.Send(r.ctx, nil, b))
	b.Release()
}

func (r rig) recv(conn *handoff.Conn) handoff.Message {
	r.Helper()
	m, err := conn.Recv(r.ctx)
	ok(r, err)
	r.Cleanup(m.Release)
	return m
}

func (r rig) intact(b handoff.Buffer, size int, seed uint64) {
	r.Helper()
	if len(b.Bytes()) != size {
		r.Fatalf("the buffer has %d bytes, want %d", len(b.Bytes()), size)
	}
	ok(r, pattern.Check(b.Bytes(), seed))
}

// briefly returns a context for a call that is expected to block.
func (r rig) briefly() context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, 30*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

func panicOf(f func()) (v any) {
	defer func() { v = recover() }()
	f()
	return nil
}

func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}
