package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// This file has the floors: the same work on bare shared memory, with no
// ownership and no safety. A floor's segment starts with a page of counters.

const counterPage = 4096

type bare []byte

func (b bare) counter(i int) *atomic.Int64 { return (*atomic.Int64)(unsafe.Pointer(&b[128*i])) }

func (b bare) slot(number, size int) []byte { return b[counterPage+number%inFlight*size:][:size] }

func spinUntil(counter *atomic.Int64, atLeast int) {
	for counter.Load() < int64(atLeast) { //nolint:revive // the bare spin is the point
	}
}

// leadBare wakes its follower for each round. first is how many operations the
// earlier rounds had.
func leadBare(ctx context.Context, s Spec, play func(b bare, first, n int)) (func(int) error, error) {
	if runtime.NumCPU() < 2 {
		return nil, fmt.Errorf("%w: it needs two CPUs", errors.ErrUnsupported)
	}
	t, err := newTrader(ctx, s, acceptSocket)
	if err != nil {
		return nil, err
	}
	seg, err := t.give(ctx, counterPage+inFlight*s.Size, strategy.ReadWrite, 0)
	first := 0
	return func(n int) error {
		if err := t.say(n); err != nil {
			return err
		}
		b := bare(seg.Bytes())
		spinUntil(b.counter(2), first+n)
		restartClock()
		play(b, first, n)
		first += n
		return nil
	}, err
}

func followBare(ctx context.Context, s Spec, play func(b bare, first, n int) error) error {
	t, err := newTrader(ctx, s, dialSocket)
	if err != nil {
		return err
	}
	seg, err := t.take(ctx)
	for first, n := 0, 0; err == nil; first += n {
		if err = t.hear(&n); err == nil {
			b := bare(seg.Bytes())
			b.counter(2).Store(int64(first + n))
			err = play(b, first, n)
		}
	}
	return err
}

func bounce(b bare, turn, n int) {
	for word := b.counter(0); n > 0; turn, n = turn+2, n-1 {
		spinUntil(word, turn)
		word.Store(int64(turn + 1))
	}
}

func leadSpin(ctx context.Context, s Spec) (func(int) error, error) {
	return leadBare(ctx, s, func(b bare, first, n int) { bounce(b, 2*first, n) })
}

func followSpin(ctx context.Context, s Spec) error {
	return followBare(ctx, s, func(b bare, first, n int) error {
		bounce(b, 2*first+1, n)
		return nil
	})
}

func leadBareStream(ctx context.Context, s Spec) (func(int) error, error) {
	return leadBare(ctx, s, func(b bare, first, n int) {
		for i := first; i < first+n; i++ {
			spinUntil(b.counter(1), i+1-inFlight)
			fill(b.slot(i, s.Size), i)
			b.counter(0).Store(int64(i + 1))
		}
		spinUntil(b.counter(1), first+n)
	})
}

func followBareStream(ctx context.Context, s Spec) error {
	return followBare(ctx, s, func(b bare, first, n int) (err error) {
		for i := first; i < first+n && err == nil; i++ {
			spinUntil(b.counter(0), i+1)
			err = scan(b.slot(i, s.Size), i)
			b.counter(1).Store(int64(i + 1))
		}
		return err
	})
}

// leadThreads is the floor of a loader with two workers and two batches ahead
// for each: two threads that fill and scan as much shared memory.
func leadThreads(ctx context.Context, s Spec) (func(int) error, error) {
	opened, err := registry.Open(s.config())
	if err != nil {
		return nil, err
	}
	seg, err := opened.Create(ctx, counterPage+inFlight*s.Size, strategy.ReadWrite)
	return func(n int) error {
		results := make(chan error)
		for thread := range 2 {
			go func() {
				var err error
				for i := thread; i < n && err == nil; i += 2 {
					fill(bare(seg.Bytes()).slot(i, s.Size), i)
					err = scan(bare(seg.Bytes()).slot(i, s.Size), i)
				}
				results <- err
			}()
		}
		return errors.Join(<-results, <-results)
	}, err
}
