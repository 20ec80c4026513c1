package handoff_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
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
// releases it and replies. Rounds of trips alternate with rounds of a bare spin
// on one shared word between the same two processes, and "floors" is the median
// of their ratios. ns/op is the mean of all trips.
func BenchmarkRoundTrip(b *testing.B) {
	for _, size := range []int{64, 64 << 20} {
		b.Run(units.ExactSize(int64(size)), func(b *testing.B) {
			ctx := b.Context()
			n, conn, word := startReplier(b)
			for range 10 { // the first trips make the slabs
				ok(b, roundTrip(ctx, n, conn, size))
			}
			var trips, floors, ratios []float64
			b.ReportAllocs()
			for i, start := 1, time.Now(); b.Loop(); i++ {
				if err := roundTrip(ctx, n, conn, size); err != nil {
					b.Fatal(err)
				}
				if i%roundLength == 0 {
					trip := float64(time.Since(start)) / roundLength
					b.StopTimer()
					ok(b, conn.Send(ctx, []byte("bounce")))
					floor := float64(bounce(word, 0)) / roundLength
					trips, floors, ratios = append(trips, trip), append(floors, floor), append(ratios, trip/floor)
					b.StartTimer()
					start = time.Now()
				}
			}
			for unit, values := range map[string][]float64{"median-ns": trips, "floor-ns": floors, "floors": ratios} {
				if slices.Sort(values); len(values) > 0 {
					b.ReportMetric(values[len(values)/2], unit)
				}
			}
		})
	}
}

const roundLength = 10_000

func startReplier(b *testing.B) (*handoff.Node, *handoff.Conn, *atomic.Uint64) {
	ctx := b.Context()
	p, err := actor.Start(ctx)
	ok(b, err)
	b.Cleanup(p.Kill)
	s, err := openNamed()
	ok(b, err)
	seg, err := s.Create(ctx, 8, strategy.ReadWrite)
	ok(b, err)
	n, err := handoff.Open(config.Config{})
	ok(b, err)
	b.Cleanup(func() { ok(b, errors.Join(n.Close(), s.Release(seg), s.Close())) })
	h, err := s.Export(ctx, seg, strategy.Anyone)
	ok(b, err)
	name := testenv.Name()
	l, err := n.Listen(name)
	ok(b, err)
	childReply.Go(p, replier{name, h})
	conn, err := l.Accept(ctx)
	ok(b, err)
	return n, conn, wordOf(seg)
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

func reply(ctx context.Context, conn *handoff.Conn, word *atomic.Uint64) error {
	m, err := conn.Recv(ctx)
	if err != nil {
		return err
	}
	if len(m.Meta) > 0 {
		bounce(word, 1)
		return nil
	}
	got := binary.LittleEndian.Uint64(m.Buffers[0].Bytes())
	if m.Release(); got != 42 {
		return errors.New("wrong payload")
	}
	return conn.Send(ctx, nil)
}

type replier struct {
	Name string
	Word strategy.Handle
}

var childReply = actor.Define("reply", func(ctx context.Context, r replier) (none, error) {
	s, err := openNamed()
	if err != nil {
		return none{}, err
	}
	defer s.Close()
	seg, err := s.Import(ctx, r.Word)
	if err != nil {
		return none{}, err
	}
	n, err := handoff.Open(config.Config{})
	if err != nil {
		return none{}, err
	}
	conn, err := n.Dial(ctx, r.Name)
	for err == nil {
		err = reply(ctx, conn, wordOf(seg))
	}
	return none{}, errors.Join(err, n.Close())
})

// Both ends are in this process, so that the peer's allocations count too.
func TestRoundTripAllocations(t *testing.T) {
	r := newRig(t)
	n, out, in := r.pair()
	replying := inBackground(func() (err error) {
		for err == nil {
			err = reply(r.ctx, in, nil)
		}
		return err
	})
	if got := testing.AllocsPerRun(2000, func() { ok(t, roundTrip(r.ctx, n, out, 64)) }); got > 2 {
		t.Errorf("a round trip makes %v allocations, want at most 2", got)
	}
	ok(t, out.Close())
	want(t, <-replying, io.EOF)
}

func openNamed() (strategy.Strategy, error) {
	return registry.Open(config.Config{Strategy: []string{"file_system"}})
}

func wordOf(seg strategy.Segment) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&seg.Bytes()[0]))
}

// bounce waits for every second number in the word, and stores the next. The
// clock starts once both sides have arrived.
func bounce(word *atomic.Uint64, first uint64) time.Duration {
	const end = 2 * (roundLength + 1)
	var start time.Time
	for i := first; i < end; i += 2 {
		for word.Load() != i { //nolint:revive // the bare spin is the point
		}
		if word.Store((i + 1) % end); i/2 == 1 {
			start = time.Now()
		}
	}
	return time.Since(start)
}
