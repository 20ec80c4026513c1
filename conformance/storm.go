package conformance

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/strategy"
)

// storm kills at random instants while segments are relayed. The seed fixes the
// choices, though not the scheduling.
func storm(s *stage.Stage) {
	const kills = 16
	var cast [4]atomic.Pointer[stage.Player]
	for i := range cast {
		cast[i].Store(s.Start(fmt.Sprint("process ", i)))
	}
	pick := func(t *stage.T) *stage.Player { return cast[t.Rand.IntN(len(cast))].Load() }
	relays := slices.Repeat([]lane{func(t *stage.T, done <-chan struct{}) {
		for !stage.Over(done) {
			relay(t, pick(t), pick(t), pick(t))
		}
	}}, 3)
	s.Parallel(append(relays, func(t *stage.T, done <-chan struct{}) {
		for n := 0; n < kills && !stage.Over(done); n++ {
			slot := &cast[1+t.Rand.IntN(len(cast)-1)] // process 0 sees it all, and is audited at the end
			victim := slot.Load()
			busy := endlessCalls.Begin(t, victim)
			t.Elapse(time.Duration(t.Rand.Int64N(int64(20 * time.Millisecond))))
			victim.Kill()
			busy()
			slot.Store(s.Start(fmt.Sprint("process ", len(cast)+n)))
		}
	})...)
}

// endlessCalls makes sure that a kill comes in the middle of a call.
var endlessCalls = stage.NewPart("calling until killed", func(s stage.Solo) {
	for {
		s.OK("a call", selfExchange(s.T, s.Strategy))
	}
})

// relay passes one segment along. A step may fail only if it needs a process
// that was killed, which Import does not need the exporter to be.
func relay(t *stage.T, origin *stage.Player, route ...*stage.Player) {
	failed := func(action string, p *stage.Player, err error) bool {
		if err != nil && p.Doomed() {
			t.Want(action, err, actor.ErrDied)
		} else {
			t.OK(action+" in "+p.String(), err)
		}
		return err != nil
	}
	seg, err := origin.TryCreate(stage.Ample>>t.Rand.IntN(12), strategy.ReadOnly)
	if failed("Create", origin, err) || failed("writing", origin, seg.TryWrite()) {
		return
	}
	for _, next := range route {
		ticket, err := seg.TryExport(next.Address)
		failed("Release", seg.Holder, seg.TryRelease())
		if err != nil && next.Doomed() {
			t.Want("Export to a process that is killed, if it fails,", err, strategy.ErrPeerGone, actor.ErrDied)
			return
		} else if failed("Export", seg.Holder, err) {
			return
		}
		seg, err = next.TryImport(ticket)
		if failed("Import", next, err) || failed("reading", next, seg.TryVerify()) {
			return
		}
	}
	failed("Release", seg.Holder, seg.TryRelease())
}
