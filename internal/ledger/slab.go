package ledger

import (
	"slices"
	"unsafe"

	"github.com/handoff/handoff/internal/pool"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// A slab stays mapped while it has a hold or a source. Its sources are the pool
// and the peers that have announced it and not dropped it.
//
// Peers that announce a slab to each other must not keep it alive for ever. So
// our own announcements rest on the oldest source alone, and are dropped when
// that goes. Each then rests on something older than itself, which rules out
// cycles.
type slab struct {
	id      wire.SlabID
	segment strategy.Segment
	mem     []byte

	pooled     *pool.Slab[*slab] // nil unless we allocate from it
	announcers []*Account        // oldest first
	stale      bool              // the oldest source has gone
	shownTo    map[*Account]struct{}

	holds     int
	forwarded map[uint32]*hold // by origin: borrowed holds that we have lent on
	idleTicks int
}

func (l *Ledger) addSlab(id wire.SlabID, seg strategy.Segment) *slab {
	s := &slab{
		id: id, segment: seg, mem: seg.Bytes(),
		shownTo: make(map[*Account]struct{}), forwarded: make(map[uint32]*hold),
	}
	l.slabs[id] = s
	return s
}

func (s *slab) at(offset int) unsafe.Pointer { return unsafe.Pointer(&s.mem[offset]) }

func (s *slab) offsetOf(p unsafe.Pointer) uint64 { return uint64(uintptr(p) - uintptr(s.at(0))) }

// evict takes a slab out of the pool and the budget.
func (l *Ledger) evict(s *slab) {
	l.pool.Remove(s.pooled)
	s.pooled, s.stale = nil, true
	l.stats.Slabs -= int64(len(s.mem))
	l.announceRoom()
	l.settle(s)
}

// withdraw removes one of a's announcements of s.
func (l *Ledger) withdraw(s *slab, a *Account) {
	i := slices.Index(s.announcers, a)
	s.announcers = slices.Delete(s.announcers, i, i+1)
	s.stale = s.stale || i == 0 && s.pooled == nil
	l.settle(s)
}

// settle acts on the loss of a source once s has no holds. No loan is open
// then, so no peer has an unread message that needs s.
func (l *Ledger) settle(s *slab) {
	if !s.stale || s.holds > 0 {
		return
	}
	for a := range s.shownTo {
		a.peer.Drop(a.shown[s].number)
		delete(a.shown, s)
	}
	clear(s.shownTo)
	s.stale = false
	if len(s.announcers) == 0 {
		delete(l.slabs, s.id)
		l.unwanted = append(l.unwanted, s.segment)
	}
}
