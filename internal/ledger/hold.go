package ledger

import (
	"github.com/handoff/handoff/internal/pool"
	"github.com/handoff/handoff/internal/wire"
)

// A hold has either a block or a lender. Records are recycled.
type hold struct {
	slab     *slab // nil while the record is free
	off, len int
	users    int    // refs and loans
	origin   uint32 // the tag of the owner's hold

	block *pool.Block[*slab]

	lender  *Account
	loan    uint32
	retired bool

	tag  uint32 // for life; never 0
	next *hold  // in the free list
}

func (l *Ledger) newHold(s *slab, off, length int) *hold {
	h := l.freeHolds
	if h == nil {
		h = &hold{tag: uint32(len(l.holds) + 1)}
		l.holds = append(l.holds, h)
	}
	l.freeHolds = h.next
	h.slab, h.off, h.len = s, off, length
	s.holds++
	return h
}

// covering returns a hold of ours that covers span, if the span's hint leads to
// one. A buffer that comes back to a Node then joins the hold that it left
// from, instead of lengthening a chain of loans with every trip.
func (l *Ledger) covering(s *slab, span *wire.Span) *hold {
	if s.holds == 0 {
		return nil
	}
	h := s.forwarded[span.Origin]
	if i := span.Origin - 1; h == nil && uint64(i) < uint64(len(l.holds)) && l.holds[i].block != nil {
		h = l.holds[i]
	}
	if h == nil || h.slab != s || int(span.Off) < h.off || int(span.Off+span.Len) > h.off+h.len {
		return nil
	}
	return h
}

// retire records that some process may read h for ever.
func (l *Ledger) retire(h *hold) {
	if h.block == nil {
		h.retired = true // the mark goes back with our return
	} else if s := h.slab; s.pooled != nil {
		l.stats.Retired += int64(len(s.mem))
		l.evict(s)
	}
}

// letGo removes one user of h, and ends h with the last.
func (l *Ledger) letGo(h *hold) {
	if h.users--; h.users > 0 {
		return
	}
	s := h.slab
	if h.block != nil {
		l.stats.InUse -= int64(h.len)
		l.pool.Give(h.block)
		l.announceRoom()
		l.summonJanitor()
	} else {
		l.stats.Borrowed -= int64(h.len)
		if len(s.forwarded) > 0 && s.forwarded[h.origin] == h {
			delete(s.forwarded, h.origin)
		}
		if !h.lender.closed {
			h.lender.peer.Return(wire.Return{Loan: h.loan, Retired: h.retired})
		}
	}
	h.slab, h.block, h.lender, h.retired = nil, nil, nil, false
	h.next, l.freeHolds = l.freeHolds, h
	s.holds--
	l.settle(s)
}
