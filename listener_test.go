package handoff_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
)

func TestN11_OneListenerAName(t *testing.T) {
	r := newRig(t)
	listenerLifecycle(r, testenv.Name())
	for _, bad := range []string{"", strings.Repeat("n", 65), "nul\x00"} {
		_, err := r.node().Listen(bad)
		want(t, err, handoff.ErrInvalid)
	}
}

func listenerLifecycle(r rig, name string) {
	n := r.node()
	_, err := n.Dial(r.ctx, name)
	want(r, err, handoff.ErrPeerGone)

	p := r.spawn()
	call(r, childListen, p, name)
	_, err = n.Listen(name)
	want(r, err, fs.ErrExist)
	_, err = n.Dial(r.ctx, name)
	ok(r, err)

	p.Kill()
	_, err = n.Dial(r.ctx, name)
	want(r, err, handoff.ErrPeerGone)
	l, err := n.Listen(name)
	ok(r, err)
	_, err = r.node().Dial(r.ctx, name)
	ok(r, err)
	r.accept(l)

	ok(r, errors.Join(l.Close(), l.Close()))
	_, err = n.Dial(r.ctx, name)
	want(r, err, handoff.ErrPeerGone)
}

func TestN10_SetUpContextsEndWithTheSetUp(t *testing.T) {
	r := newRig(t)
	l, name := r.listen(r.node())
	ctx, cancel := context.WithCancel(r.ctx)
	n := r.node()
	dialled, err := n.Dial(ctx, name)
	ok(t, err)
	cancel()
	r.give(n, dialled, 1, 1)
	r.intact(r.recv(r.accept(l)).Buffers[0], 1, 1)
}

type duplex struct {
	io.ReadCloser
	io.WriteCloser
}

func (d duplex) Close() error { return errors.Join(d.ReadCloser.Close(), d.WriteCloser.Close()) }

// pipe returns the ends of a stream that buffers nothing.
func (r rig) pipe() (a, b net.Conn) {
	a, b = net.Pipe()
	r.Cleanup(func() { _, _ = a.Close(), b.Close() })
	return a, b
}

func TestN11_AttachTakesAnyStream(t *testing.T) {
	eachMode(t, func(r rig) {
		a, b := r.pipe()
		n, other := r.node(), r.node()
		var in *handoff.Conn
		attached := inBackground(func() (err error) { in, err = other.Attach(r.ctx, b); return err })
		out, err := n.Attach(r.ctx, a)
		ok(r, errors.Join(err, <-attached))
		r.give(n, out, 100, 1)
		ok(r, out.Close())
		r.intact(r.recv(in).Buffers[0], 100, 1)
		_, err = in.Recv(r.ctx)
		want(r, err, io.EOF)
		eventually(r, "the stream is closed", func() bool {
			_, err := a.Read(nil)
			return errors.Is(err, io.ErrClosedPipe)
		})
	})
}

const stdioEnv = "HANDOFF_TEST_STDIO"

// serveStdio sends until the connection fails, and exits with 7 if it says why.
func serveStdio() int {
	ctx := context.Background()
	n, err := handoff.Open(config.Config{})
	if err != nil {
		return 1
	}
	defer n.Close()
	conn, err := n.Attach(ctx, duplex{os.Stdin, os.Stdout})
	for err == nil {
		err = conn.Send(ctx, []byte("hello"))
	}
	if errors.Is(err, handoff.ErrPeerGone) {
		return 7
	}
	return 2
}

func TestN11_DeadPeerOnStdoutRaisesNoSignal(t *testing.T) {
	r := newRig(t)
	r.rings = false // so that every message is a write
	self, err := os.Executable()
	ok(t, err)
	cmd := exec.CommandContext(r.ctx, self)
	cmd.Env = append(os.Environ(), stdioEnv+"=1")
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	ok(t, errors.Join(inErr, outErr, cmd.Start()))
	// The child's stdin stays open, so it learns of the end by writing.
	conn, err := r.node().Attach(r.ctx, struct {
		io.ReadCloser
		io.Writer
	}{stdout, stdin})
	ok(t, err)
	mentions(t, string(r.recv(conn).Meta), "hello")
	ok(t, stdout.Close())
	go func() {
		for _, err := conn.Recv(r.ctx); err == nil; _, err = conn.Recv(r.ctx) { //nolint:revive // draining is the point
		}
		_ = stdin.Close()
	}()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("the child ended with %v, want exit code 7", err)
	}
}

func TestChildrenInheritNothing(t *testing.T) {
	testenv.NeedProbes(t)
	eachMode(t, func(r rig) {
		inherited := func() int {
			p, err := actor.Start(r.ctx)
			ok(r, err)
			defer p.Kill()
			holdings, err := probe.Inspect(p.PID())
			ok(r, err)
			return len(slices.DeleteFunc(holdings.Descriptors, func(d probe.Descriptor) bool { return !d.Inheritable }))
		}
		usual := inherited()
		a, b := r.node(), r.node()
		_, name := r.listen(b)
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		moving := inBackground(func() error {
			for range 200 {
				conn, err := a.Dial(ctx, name)
				buf, allocErr := a.Alloc(ctx, 1)
				if err = errors.Join(err, allocErr); err == nil {
					err = errors.Join(conn.Send(ctx, nil, buf), conn.Close())
				}
				if buf.Release(); err != nil && ctx.Err() == nil {
					return err
				}
			}
			return nil
		})
		for range 8 {
			if got := inherited(); got != usual {
				r.Errorf("a child inherited %d descriptors, not the usual %d", got, usual)
			}
		}
		cancel()
		ok(r, <-moving)
	})
}
