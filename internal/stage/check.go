package stage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// A Verdict is how a check ended. The zero Verdict is a pass.
type Verdict struct {
	Expected, Found string // of a failure
	Skipped         string // the reason
}

// A T is one goroutine's share of a check. Like a testing.T, it ends the check
// at the first failure.
type T struct {
	Ctx   context.Context // ends at the watchdog
	Scale float64
	Rand  *rand.Rand
}

// NewT returns a T whose choices depend only on seed.
func NewT(ctx context.Context, scale float64, seed uint64) *T {
	return &T{ctx, scale, rand.New(rand.NewPCG(seed, 0))}
}

// Judge runs a check and returns its verdict.
func Judge(check func()) (v Verdict) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case Verdict:
			v = r
		default:
			panic(r)
		}
	}()
	check()
	return Verdict{}
}

// Conclude ends the check with v, unless that is a pass.
func (*T) Conclude(v Verdict) {
	if v != (Verdict{}) {
		panic(v)
	}
}

// Fail ends the check as failed.
func (t *T) Fail(expected string, found any) {
	t.Conclude(Verdict{Expected: expected, Found: fmt.Sprint(found)})
}

// Skip ends the check as one that cannot be made here.
func (t *T) Skip(reason any) { t.Conclude(Verdict{Skipped: fmt.Sprint(reason)}) }

// OK fails unless err is nil.
func (t *T) OK(action string, err error) {
	if err != nil {
		t.Fail(action+" to succeed", err)
	}
}

// Want fails unless err matches one of kinds, and says more than that does.
func (t *T) Want(action string, err error, kinds ...error) {
	expected := fmt.Sprintf("%s to fail with %q", action, kinds)
	if err == nil {
		t.Fail(expected, "success")
	}
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			if err.Error() == kind.Error() {
				t.Fail("the error of "+action+" to name the operation and the cause", fmt.Sprintf("only %q", err))
			}
			return
		}
	}
	t.Fail(expected, err)
}

// Scaled applies the multiplier for time limits.
func (t *T) Scaled(limit time.Duration) time.Duration { return time.Duration(float64(limit) * t.Scale) }

// Patience is how long something that should happen at once may take. Only a
// failing check waits that long.
func (t *T) Patience() time.Duration { return t.Scaled(10 * time.Second) }

// Eventually waits until obstacle returns nil.
func (t *T) Eventually(expected string, obstacle func() error) {
	deadline := time.Now().Add(t.Patience())
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		late := time.Now().After(deadline) || t.Ctx.Err() != nil // so that the last look comes after it
		err := obstacle()
		if err == nil {
			return
		} else if late {
			t.Fail(expected, fmt.Sprintf("after %v: %v", t.Patience(), err))
		}
		time.Sleep(pause)
	}
}

// Elapse lets time pass, for the rules that are about time.
func (t *T) Elapse(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.Ctx.Done():
		t.Fail("the case to finish", context.Cause(t.Ctx))
	}
}

// Parallel runs the lanes side by side, and passes on the first failure.
// Each lane should return once done is closed, which happens when any has.
func (t *T) Parallel(lanes ...func(t *T, done <-chan struct{})) {
	var (
		running sync.WaitGroup
		first   = make(chan Verdict, 1)
	)
	ended, end := context.WithCancel(t.Ctx)
	defer end()
	for _, lane := range lanes {
		own := NewT(t.Ctx, t.Scale, t.Rand.Uint64())
		running.Go(func() {
			defer end()
			if v := Judge(func() { lane(own, ended.Done()) }); v != (Verdict{}) {
				select {
				case first <- v:
				default:
				}
			}
		})
	}
	running.Wait()
	close(first)
	t.Conclude(<-first)
}

// Over reports whether done is closed.
func Over(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
