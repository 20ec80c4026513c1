// Package spin waits without Go's scheduler, for as long as that has lately
// been worth it.
//
// A spin has two phases. The eager one keeps the CPU, which is quickest when the
// peer has another. The polite one yields between looks, which is quickest when
// the peer is waiting for this very CPU. A nap in the kernel may follow. Each of
// the three is skipped while it does not pay, but for a trial now and then.
//
// None calls runtime.Gosched: that wakes a thread, which then takes the CPU
// from one of the two processes that are talking.
package spin

import (
	"sync/atomic"
	"time"
)

const (
	eagerLooks = 2 // a few microseconds, if each look lingers

	// After giveUp misses in a row a phase is skipped, but for one wait in every
	// retryEvery. Until then, each miss halves the polite phase.
	giveUp     = 4
	retryEvery = 64
)

// A Spinner remembers how spinning has paid at one place. It is safe for
// concurrent use.
type Spinner struct {
	Limit time.Duration // the longest spin; never spin unless positive

	eager, polite, nap record
	overrun            debt
}

// Eager reports whether the last wait ended without giving up the CPU.
func (s *Spinner) Eager() bool { return s.Limit > 0 && s.eager.misses.Load() == 0 }

// Until calls done until it reports true or the time is up, and returns its
// last result. If linger is true, done may take about a microsecond.
func (s *Spinner) Until(done func(linger bool) bool) bool {
	if s.Limit <= 0 {
		return false
	}
	triedEager := s.eager.due()
	if triedEager {
		for range eagerLooks {
			if done(true) {
				s.eager.hit()
				s.polite.hit()
				s.overrun.clear()
				return true
			}
		}
	}
	s.eager.miss()
	if s.overrun.repay() && s.polite.due() {
		limit := s.Limit
		if misses := s.polite.misses.Load(); misses < giveUp {
			limit >>= misses
		}
		for start, yields := time.Now(), 1; ; yields++ {
			yieldCPU()
			// Success after a yield that lost the CPU for long is no success.
			if ok, took := done(false), time.Since(start); took >= limit {
				s.polite.miss()
				s.overrun.add(took - limit)
				return ok
			} else if ok {
				s.polite.hit()
				if triedEager && yields == 1 && s.eager.misses.Load() > giveUp {
					moveAside() // the peer answers only when it gets this CPU
				}
				return true
			}
		}
	}
	s.polite.miss()
	return false
}

// A record counts the waits in a row that a phase did not end.
type record struct{ misses atomic.Uint32 }

func (r *record) due() bool {
	misses := r.misses.Load()
	return misses < giveUp || misses%retryEvery == 0
}

func (r *record) miss() { r.misses.Add(1) }

func (r *record) hit() {
	if r.misses.Load() != 0 {
		r.misses.Store(0)
	}
}

// A debt is the time by which yields have overrun. In a crowd a yield can lose
// the CPU for milliseconds, and no event cuts that short. Each wait repays a
// little, and only a small debt allows a yield. An eager success, which shows that
// both ends have a CPU, clears it.
type debt struct{ nanoseconds atomic.Int64 }

const (
	smallDebt  = 2 * time.Millisecond // also the most that one overrun adds, since one is no crowd
	instalment = time.Microsecond
)

func (d *debt) add(overrun time.Duration) { d.nanoseconds.Add(int64(min(overrun, smallDebt))) }

// repay reports whether the debt is small.
func (d *debt) repay() bool {
	return d.nanoseconds.Load() <= 0 || d.nanoseconds.Add(-int64(instalment)) <= int64(smallDebt)
}

func (d *debt) clear() {
	if d.nanoseconds.Load() != 0 {
		d.nanoseconds.Store(0)
	}
}
