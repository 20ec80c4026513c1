package handoff_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// BenchmarkRoundTrip hands a buffer to another process, which reads it,
// releases it and replies. "floors" is the ratio to a bare spin on one shared
// word between the same two processes, measured just before.
func BenchmarkRoundTrip(b *testing.B) {
	for _, size := range []int{64, 64 << 20} {
		b.Run(units.ExactSize(int64(size)), func(b *testing.B) {
			ctx := b.Context()
			p, err := actor.Start(ctx)
			ok(b, err)
			defer p.Kill()
			floor := spinFloor(b, p)

			n, err := handoff.Open(config.Config{})
			ok(b, err)
			defer n.Close()
			name := testenv.Name()
			l, err := n.Listen(name)
			ok(b, err)
			childReply.Go(p, name)
			conn, err := l.Accept(ctx)
			ok(b, err)
			for range 10 { // the first trips make the slabs
				ok(b, roundTrip(ctx, n, conn, size))
			}
			b.ReportAllocs()
			for b.Loop() {
				if err := roundTrip(ctx, n, conn, size); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(floor, "floor-ns")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/floor, "floors")
		})
	}
}

func roundTrip(ctx context.Context, n *handoff.Node, conn *handoff.Conn, size int) error {
	buf, err := n.Alloc(ctx, size)
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(buf.Bytes(), 42)
	err = conn.Send(ctx, nil, buf)
	buf.Release()
	if err == nil {
		_, err = conn.Recv(ctx)
	}
	return err
}

func reply(ctx context.Context, conn *handoff.Conn) error {
	m, err := conn.Recv(ctx)
	if err != nil {
		return err
	}
	got := binary.LittleEndian.Uint64(m.Buffers[0].Bytes())
	if m.Release(); got != 42 {
		return errors.New("wrong payload")
	}
	return conn.Send(ctx, nil)
}

var childReply = actor.Define("reply", func(ctx context.Context, name string) (none, error) {
	n, err := handoff.Open(config.Config{})
	if err != nil {
		return none{}, err
	}
	conn, err := n.Dial(ctx, name)
	for err == nil {
		err = reply(ctx, conn)
	}
	return none{}, errors.Join(err, n.Close())
})

// Both ends are in this process, so that the peer's allocations count too.
func TestRoundTripAllocations(t *testing.T) {
	r := newRig(t)
	n, out, in := r.pair()
	replying := inBackground(func() (err error) {
		for err == nil {
			err = reply(r.ctx, in)
		}
		return err
	})
	if got := testing.AllocsPerRun(2000, func() { ok(t, roundTrip(r.ctx, n, out, 64)) }); got > 2 {
		t.Errorf("a round trip makes %v allocations, want at most 2", got)
	}
	ok(t, out.Close())
	want(t, <-replying, io.EOF)
}

const floorTrips = 500_000

func openNamed() (strategy.Strategy, error) {
	return registry.Open(config.Config{Strategy: []string{"file_system"}})
}

// bounce waits for every second number in the word, and stores the next.
func bounce(seg strategy.Segment, first uint64) {
	word := (*atomic.Uint64)(unsafe.Pointer(&seg.Bytes()[0]))
	for i := first; i < 2*floorTrips; i += 2 {
		for word.Load() != i { //nolint:revive // the bare spin is the point
		}
		word.Store(i + 1)
	}
}

var childBounce = actor.Define("bounce", func(ctx context.Context, h strategy.Handle) (time.Duration, error) {
	s, err := openNamed()
	if err != nil {
		return 0, err
	}
	defer s.Close()
	seg, err := s.Import(ctx, h)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	bounce(seg, 1)
	return time.Since(start), s.Release(seg)
})

func spinFloor(b *testing.B, p *actor.Process) (nanoseconds float64) {
	s, err := openNamed()
	ok(b, err)
	defer s.Close()
	seg, err := s.Create(b.Context(), 8, strategy.ReadWrite)
	ok(b, err)
	h, err := s.Export(b.Context(), seg, strategy.Anyone)
	ok(b, err)
	bouncing := childBounce.Go(p, h)
	bounce(seg, 0)
	took, err := bouncing.Wait(b.Context())
	ok(b, errors.Join(err, s.Release(seg)))
	return float64(took) / floorTrips
}
