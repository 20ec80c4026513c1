// Package spin busy-waits for as long as that has lately been worth it.
package spin

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// eagerLooks are made before the first reading of the clock and the first
	// yield. They cover a prompt reply from a peer on another CPU.
	eagerLooks = 128

	// Each spin in vain halves the next. After giveUp of them in a row there is
	// no spinning, but for a full one in every retryEvery waits.
	giveUp     = 4
	retryEvery = 64
)

// A Spinner remembers how spinning has paid at one place. It is safe for
// concurrent use.
type Spinner struct {
	Limit  time.Duration // the longest spin; never spin unless positive
	misses atomic.Uint32 // waits in a row that spinning did not end
}

// Until calls done until it reports true or the time is up, and returns its
// last result.
func (s *Spinner) Until(done func() bool) bool {
	if s.Limit <= 0 {
		return false
	}
	misses := s.misses.Load()
	limit := s.Limit
	if misses < giveUp {
		limit >>= misses
	} else if misses%retryEvery != 0 {
		s.misses.Add(1)
		return false
	}
	ok, inTime := spin(limit, done)
	if !inTime {
		s.misses.Add(1)
	} else if misses != 0 {
		s.misses.Store(0)
	}
	return ok
}

func spin(limit time.Duration, done func() bool) (ok, inTime bool) {
	for range eagerLooks {
		if done() {
			return true, true
		}
	}
	for start := time.Now(); ; {
		// The peer may be waiting for this very CPU, or be a goroutine here.
		yieldCPU()
		if ok = done(); !ok {
			runtime.Gosched()
		}
		// Success after a yield that lost the CPU for long is no success.
		if inTime = time.Since(start) < limit; ok || !inTime {
			return ok, inTime
		}
	}
}
