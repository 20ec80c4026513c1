package ledger

import (
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// Adopt records a slab that the peer announced, and takes over seg. If the slab
// is mapped here already, seg is released.
func (a *Account) Adopt(announced wire.Slab, seg strategy.Segment) error {
	l := a.ledger
	l.mu.Lock()
	defer l.unlock()
	s := l.slabs[announced.ID]
	var err error
	switch {
	case a.closed:
		err = ErrAccountClosed
	case announced.Number == 0 || a.announced[announced.Number] != nil:
		err = fault.Invalid("slab number %d is taken", announced.Number)
	case s != nil && len(s.mem) != len(seg.Bytes()):
		err = fault.Invalid("a slab of another size has the same identity")
	case len(a.announced) >= wire.MaxSlabs:
		err = fault.New(strategy.ErrNoSpace, "a connection carries at most %d slabs at a time", wire.MaxSlabs)
	}
	if err != nil || s != nil {
		l.unwanted = append(l.unwanted, seg)
	}
	if err != nil {
		return err
	}
	if s == nil {
		s = l.addSlab(announced.ID, seg)
	}
	a.announced[announced.Number], s.announcers = s, append(s.announcers, a)
	return nil
}

// Forget undoes Adopt. An unknown number is no error, since the peer also drops
// slabs whose announcement failed.
func (a *Account) Forget(number uint32) {
	a.ledger.mu.Lock()
	defer a.ledger.unlock()
	if s := a.announced[number]; s != nil {
		delete(a.announced, number)
		a.ledger.withdraw(s, a)
	}
}

// Borrow checks the spans of a message, and puts a view of each in dst, which is
// blank and as long.
func (a *Account) Borrow(spans []wire.Span, dst []View) error {
	l := a.ledger
	l.mu.Lock()
	for i := range spans {
		span := &spans[i]
		if span.Len == 0 {
			continue
		}
		s := a.announced[span.Slab]
		if s == nil || span.Loan >= wire.MaxLoans || span.Off > uint64(len(s.mem)) || span.Len > uint64(len(s.mem))-span.Off {
			l.unlock()
			for _, v := range dst[:i] {
				v.Release()
			}
			return wire.Garbage("loan %d, of %d bytes at offset %d, is not within a slab numbered %d", span.Loan, span.Len, span.Off, span.Slab)
		}
		dst[i] = l.newView(a.holdFor(s, span), s.at(int(span.Off)), int(span.Len))
	}
	l.unlock()
	return nil
}

func (a *Account) holdFor(s *slab, span *wire.Span) *hold {
	l := a.ledger
	if h := l.covering(s, span); h != nil {
		a.peer.Return(wire.Return{Loan: span.Loan})
		return h
	}
	h := l.newHold(s, int(span.Off), int(span.Len))
	h.lender, h.loan, h.origin = a, span.Loan, span.Origin
	l.stats.Borrowed += int64(span.Len)
	return h
}
