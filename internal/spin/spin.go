// Package spin busy-waits for as long as that has lately been worth it.
//
// A spin has two phases. The eager one keeps the CPU, which is quickest when the
// peer has another. The polite one yields between looks, which is quickest when
// the peer is waiting for this very CPU. Each is skipped while it does not pay,
// but for a trial now and then.
//
// Neither calls runtime.Gosched: that wakes a thread, which then takes the CPU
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

	eager, polite record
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
				return true
			}
		}
	}
	s.eager.miss()
	if s.polite.due() {
		limit := s.Limit
		if misses := s.polite.misses.Load(); misses < giveUp {
			limit >>= misses
		}
		for start, yields := time.Now(), 1; ; yields++ {
			yieldCPU()
			// Success after a yield that lost the CPU for long is no success.
			if ok := done(false); time.Since(start) >= limit {
				s.polite.miss()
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
