package ring

import (
	"sync/atomic"
	"time"

	"github.com/handoff/handoff/internal/futex"
)

// A Nap is a Signal that the peer answers through the kernel, straight to the
// thread that waits. Nothing else can end a nap, so it must be short.
//
// Calls of Await and Take must not overlap, nor those of Answer.
type Nap struct {
	signal               Signal
	answers, peerAnswers *atomic.Uint64
	seen                 uint64 // peerAnswers, before the last request
}

// Await asks the peer to end the next Take at its next event.
func (n *Nap) Await() {
	n.seen = n.peerAnswers.Load()
	n.signal.Await()
}

// Take sleeps for at most limit, unless the peer has answered Await already.
// It reports false if the time ran out, and is safe even if the segments are unmapped.
func (n *Nap) Take(limit time.Duration) bool { return futex.Wait(n.peerAnswers, n.seen, limit) }

// Answer follows an event, and wakes the peer if it has asked for that.
func (n *Nap) Answer() {
	if n.signal.Awaited() {
		n.answers.Add(1)
		futex.Wake(n.answers)
	}
}
