package handoff_test

import (
	"bytes"
	"runtime"
	"testing"
	"time"

	"github.com/handoff/handoff/internal/ring"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/internal/wire"
)

// The nap is on a read-only mapping, at another address than the sender's.
func TestSendEndsThePeersNap(t *testing.T) {
	r := newRig(t)
	g := r.rogue(r.node(), wire.Rings)
	rings := ring.NewPair(g.ring, g.theirs)
	stacks := make([]byte, 1<<20)
	for range 20 {
		rings.Nap.Await()
		woke := inBackground(func() error { rings.Nap.Take(time.Hour); return nil })
		testenv.Eventually(t, "the nap to begin", func() bool {
			return len(woke) > 0 || bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("futex.Wait("))
		})
		ok(t, g.victim.Send(r.ctx, nil))
		select {
		case <-woke:
		case <-r.ctx.Done():
			t.Fatal("a message did not end the nap")
		}
	}
}
