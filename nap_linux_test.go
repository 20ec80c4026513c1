package handoff_test

import (
	"testing"
	"time"

	"github.com/handoff/handoff/internal/ring"
	"github.com/handoff/handoff/internal/wire"
)

// The nap is on a read-only mapping, at another address than the sender's.
func TestSendEndsThePeersNap(t *testing.T) {
	r := newRig(t)
	g := r.rogue(r.node(), wire.Rings)
	rings := ring.NewPair(g.ring, g.theirs)
	for range 1000 { // some messages come before the nap, and some during it
		rings.Nap.Await()
		woke := inBackground(func() error { rings.Nap.Take(time.Hour); return nil })
		ok(t, g.victim.Send(r.ctx, nil))
		select {
		case <-woke:
		case <-r.ctx.Done():
			t.Fatal("a message did not end the nap")
		}
	}
}
