package handoff_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
)

func number(i int) []byte { return binary.AppendUvarint(nil, uint64(i)) }

// fill sends numbered messages until one blocks, and returns how many went.
func (r rig) fill(conn *handoff.Conn) (sent int) {
	r.Helper()
	for ; ; sent++ {
		ctx := r.ctx
		if sent >= 256 {
			ctx = r.briefly()
		}
		if err := conn.Send(ctx, number(sent)); err != nil {
			want(r, err, context.DeadlineExceeded)
			if err = conn.Send(r.briefly(), number(sent)); err != nil { // not just a slow moment
				return sent
			}
		}
	}
}

func TestN3_QueueThenBackPressureThenEOF(t *testing.T) {
	eachMode(t, func(r rig) {
		_, out, in := r.pair()
		sent := r.fill(out)
		ok(r, r.ctx.Err())
		last := inBackground(func() error { return errors.Join(out.Send(r.ctx, number(sent)), out.Close()) })
		for i := range sent + 1 {
			if m := r.recv(in); !slices.Equal(m.Meta, number(i)) {
				r.Fatalf("message %d is %v", i, m.Meta)
			}
		}
		ok(r, <-last)
		for range 2 {
			if _, err := in.Recv(r.ctx); err != io.EOF { //nolint:errorlint // it must not be wrapped
				r.Fatalf("after the last message: %v", err)
			}
		}
		want(r, in.Send(r.ctx, nil), handoff.ErrPeerGone)
		want(r, out.Send(r.ctx, nil), handoff.ErrClosed)
	})
}

func TestN3_MessagesOutliveTheirSender(t *testing.T) {
	eachMode(t, func(r rig) {
		n := r.node()
		p, conn := r.peer(n)
		call(r, childSend, p, batch{256, 10000})
		p.Kill()
		var held []handoff.Buffer
		for range 256 {
			held = append(held, r.recv(conn).Buffers...)
		}
		_, err := conn.Recv(r.ctx)
		want(r, err, handoff.ErrPeerGone)
		ok(r, n.Close())
		for i, b := range held {
			r.intact(b, 10000, uint64(i))
		}
	})
}

func TestN4_DisconnectedHolderIsNotOverwritten(t *testing.T) {
	eachMode(t, func(r rig) {
		n := r.node()
		p, conn := r.peer(n)
		r.give(n, conn, 1000, 0)
		call(r, childHold, p, 1)
		ok(r, conn.Close())
		r.filled(n, 1000, 9).Release()
		r.filled(n, budget, 9)
		call(r, childVerify, p, none{})
	})
}

func TestN5_KilledConsumersNeverStarveTheProducer(t *testing.T) {
	eachMode(t, func(r rig) {
		n := r.node()
		for round := range 4 {
			p, conn := r.peer(n)
			for i := range 4 {
				r.give(n, conn, budget/4, uint64(i))
			}
			call(r, childHold, p, round)
			p.Kill()
		}
		r.filled(n, budget, 1)
	})
}

func TestN6_NothingWaitsForAStoppedPeer(t *testing.T) {
	eachMode(t, func(r rig) {
		n := r.node()
		p, conn := r.peer(n)
		const count = 10000 // more returns than a ring or a socket holds
		sending := childSend.Go(p, batch{count, 64})
		var held handoff.Message
		for range count {
			held.Buffers = append(held.Buffers, r.recv(conn).Buffers...)
		}
		_, err := sending.Wait(r.ctx)
		ok(r, err)
		ok(r, probe.Stop(r.ctx, p.PID()))
		select {
		case err := <-inBackground(func() error { held.Release(); return n.Close() }):
			ok(r, err)
		case <-r.ctx.Done():
			r.Fatal("Release or Close is waiting for the peer")
		}
	})
}

func TestN6_MemoryReturnsThroughIdleNodes(t *testing.T) {
	eachMode(t, func(r rig) {
		owner, forwarder := r.node(), r.node()
		out, in := r.connect(owner, forwarder)
		onward, last := r.connect(forwarder, r.node())
		for i := range 20 { // neither owner nor forwarder ever waits in Recv
			r.give(owner, out, budget, uint64(i))
			m := r.recv(in)
			ok(r, onward.Send(r.ctx, nil, m.Buffers...))
			m.Release()
			r.recv(last).Release()
		}
		if got := owner.Stats().RetiredBytes; got != 0 {
			r.Errorf("%d bytes were retired", got)
		}
	})
}

func TestN6_CloseReturnsUnreadMessages(t *testing.T) {
	eachMode(t, func(r rig) {
		n, out, in := r.pair()
		r.give(n, out, 1000, 1)
		ok(r, out.Send(r.ctx, nil))
		r.give(n, out, 1000, 1)
		r.recv(in).Release()
		r.recv(in)
		ok(r, in.Close())
		eventually(r, "the loans are settled", func() bool { return n.Stats().InUseBytes == 0 })
		if got := n.Stats().RetiredBytes; got != 0 && r.rings { // a frame may still have been on its way
			r.Errorf("%d bytes were retired", got)
		}
	})
}

func TestN10_CancelAndCloseInterruptEveryWait(t *testing.T) {
	type waiter = func(context.Context) error
	waits := map[string]func(rig, *handoff.Node) waiter{
		"Alloc": func(r rig, n *handoff.Node) waiter {
			r.filled(n, budget, 1)
			return func(ctx context.Context) error { _, err := n.Alloc(ctx, 1); return err }
		},
		"Accept": func(r rig, n *handoff.Node) waiter {
			l, _ := r.listen(n)
			return func(ctx context.Context) error { _, err := l.Accept(ctx); return err }
		},
		"Recv": func(r rig, n *handoff.Node) waiter {
			conn, _ := r.connect(n, r.node())
			return func(ctx context.Context) error { _, err := conn.Recv(ctx); return err }
		},
		"Send to a full queue": func(r rig, n *handoff.Node) waiter {
			conn, _ := r.connect(n, r.node())
			r.fill(conn)
			return func(ctx context.Context) error { return conn.Send(ctx, make([]byte, 1000)) }
		},
		"Send of a new slab to a stopped peer": func(r rig, n *handoff.Node) waiter {
			p, conn := r.peer(n)
			ok(r, probe.Stop(r.ctx, p.PID()))
			b := r.filled(n, 1, 1)
			return func(ctx context.Context) error { return conn.Send(ctx, nil, b) }
		},
		"Dial to a stopped listener": func(r rig, n *handoff.Node) waiter {
			p, name := r.spawn(), testenv.Name()
			call(r, childListen, p, name)
			ok(r, probe.Stop(r.ctx, p.PID()))
			return func(ctx context.Context) error { _, err := n.Dial(ctx, name); return err }
		},
		"Attach to a silent stream": func(r rig, n *handoff.Node) waiter {
			return func(ctx context.Context) error {
				stream, _ := r.pipe()
				_, err := n.Attach(ctx, stream)
				return err
			}
		},
	}
	eachMode(t, func(r rig) {
		for name, prepare := range waits {
			r.Run(name, func(t *testing.T) {
				r := rig{t, r.ctx, r.cfg, r.rings}
				n := r.node()
				wait := prepare(r, n)
				blocked := inBackground(func() error { return wait(r.ctx) })
				want(t, wait(r.briefly()), context.DeadlineExceeded)
				ok(t, n.Close())
				want(t, <-blocked, handoff.ErrClosed)
				want(t, wait(r.ctx), handoff.ErrClosed)
			})
		}
	})
}

func TestN10_AnEndedContextFailsEvenACallThatNeedNotWait(t *testing.T) {
	r := newRig(t)
	n, out, in := r.pair()
	ok(t, out.Send(r.ctx, []byte("first")))
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	_, recvErr := in.Recv(ended)
	_, allocErr := n.Alloc(ended, 0)
	for _, err := range []error{recvErr, allocErr, out.Send(ended, nil)} {
		want(t, err, context.Canceled)
	}
	mentions(t, string(r.recv(in).Meta), "first")
}

func TestN10_CancelledCallsLoseNothing(t *testing.T) {
	eachMode(t, func(r rig) {
		const senders, each = 3, 400
		n, out, in := r.pair()
		// insist repeats a call with contexts that end at any point in it.
		insist := func(random *rand.Rand, call func(context.Context) error) error {
			for limit := 100 * time.Microsecond; ; limit += limit / 4 {
				ctx, cancel := context.WithTimeout(r.ctx, time.Duration(random.Int64N(int64(limit))))
				err := call(ctx)
				cancel()
				if !errors.Is(err, context.DeadlineExceeded) || r.ctx.Err() != nil {
					return err
				}
			}
		}
		var running sync.WaitGroup
		defer running.Wait()
		for id := range senders {
			running.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(id)))
				for i := range each {
					b, err := n.Alloc(r.ctx, 8+random.IntN(1<<random.IntN(20)))
					if err == nil {
						copy(b.Bytes(), number(i))
						err = insist(random, func(ctx context.Context) error { return out.Send(ctx, slices.Repeat([]byte{byte(id)}, 1+i*20), b) })
					}
					if b.Release(); err != nil {
						r.Error(err)
						return
					}
				}
			})
		}
		var next [senders]int
		random := rand.New(rand.NewPCG(2, 0))
		for range senders * each {
			var m handoff.Message
			ok(r, insist(random, func(ctx context.Context) (err error) { m, err = in.Recv(ctx); return err }))
			if got, _ := binary.Uvarint(m.Buffers[0].Bytes()); int(got) != next[m.Meta[0]] {
				r.Fatalf("sender %d: got message %d, want %d", m.Meta[0], got, next[m.Meta[0]])
			}
			next[m.Meta[0]]++
			m.Release()
		}
		_, err := in.Recv(r.briefly())
		want(r, err, context.DeadlineExceeded)
		eventually(r, "all memory is back", func() bool { return n.Stats().InUseBytes == 0 })
	})
}

func TestN10_ConcurrentReceiversGetEachMessageOnce(t *testing.T) {
	eachMode(t, func(r rig) {
		const count = 20000
		_, out, in := r.pair()
		var (
			seen    [count]byte
			running sync.WaitGroup
		)
		for range 4 {
			running.Go(func() {
				for m, err := in.Recv(r.ctx); err == nil; m, err = in.Recv(r.ctx) {
					i, _ := binary.Uvarint(m.Meta)
					seen[i]++
				}
			})
		}
		for i := range count {
			ok(r, out.Send(r.ctx, number(i)))
		}
		ok(r, out.Close())
		running.Wait()
		if i := slices.IndexFunc(seen[:], func(times byte) bool { return times != 1 }); i >= 0 {
			r.Errorf("message %d arrived %d times", i, seen[i])
		}
	})
}

func TestN10_IdleConnectionUsesNoCPU(t *testing.T) {
	testenv.NeedProbes(t)
	r := newRig(t)
	n := r.node()
	p, conn := r.peer(n)
	childHold.Go(p, 2)
	r.give(n, conn, 1, 0)
	eventually(t, "the waiting receiver goes 300 ms without CPU time", func() bool {
		before, err := probe.CPUTime(p.PID())
		ok(t, err)
		time.Sleep(300 * time.Millisecond) // the span that is measured
		after, err := probe.CPUTime(p.PID())
		return err == nil && after == before
	})
}

func TestTryRecvNeverWaits(t *testing.T) {
	eachMode(t, func(r rig) {
		n, out, in := r.pair()
		m, got, err := in.TryRecv()
		if got || err != nil {
			r.Fatalf("with nothing sent it gave %v, %v", got, err)
		}
		r.give(n, out, 100, 1)
		ok(r, out.Close())
		eventually(r, "the message arrives", func() bool { m, got, _ = in.TryRecv(); return got })
		r.intact(m.Buffers[0], 100, 1)
		m.Release()
		eventually(r, "the end arrives", func() bool { _, got, err = in.TryRecv(); return got || err != nil })
		want(r, err, io.EOF)
	})
}
