package ledger

import (
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

type loan struct {
	hold *hold // nil if the number is free
	len  int
}

// A showing is a slab as the peer knows it, or is about to.
type showing struct {
	number uint32
	mapped bool
}

func (a *Account) openLoans() int { return len(a.loans) - len(a.freeLoans) }

// Lend opens a loan for each view that is not empty, and describes it in spans,
// which is blank and as long. If mapped is false, the peer must first be shown
// what Unmapped returns. The caller must send the spans or Recall them, and once
// they are sent it must Collect if that is due.
func (a *Account) Lend(views []View, spans []wire.Span) (mapped, due bool, err error) {
	l := a.ledger
	l.mu.Lock()
	if err := a.checkLendable(views); err != nil {
		l.mu.Unlock()
		return false, false, err
	}
	mapped = true
	for i, v := range views {
		if v.len > 0 {
			h, span := v.ref.hold, &spans[i]
			shown := a.show(h.slab)
			mapped = mapped && shown.mapped
			span.Loan, span.Slab, span.Origin = a.openLoan(h, v.len), shown.number, h.origin
			span.Off, span.Len = h.slab.offsetOf(v.data), uint64(v.len)
			a.uncollected += min(max(v.len, collectAfter/16), collectAfter/4)
			due = due || h.block != nil && !l.pool.Has(h.block.Len) // or the next Alloc would have to look
		}
	}
	l.summonJanitor()
	due = due || a.uncollected >= collectAfter || a.urgent()
	l.mu.Unlock()
	return mapped, due, nil
}

// collectAfter spaces the looks for returns: one for every 4 to 16 loans, by their
// size. A look takes a cache line from the peer, and a block that is reused at
// once is still in the peer's cache, which makes it slower to fill.
const collectAfter = 64 << 10

func (a *Account) checkLendable(views []View) error {
	for i := range views {
		switch v := &views[i]; {
		case v.ref == nil:
		case v.ref.ledger != a.ledger:
			return fault.Invalid("buffer %d belongs to another Node", i)
		case v.released():
			return fault.New(strategy.ErrClosed, "buffer %d is released", i)
		}
	}
	if a.closed {
		return ErrAccountClosed
	}
	if a.openLoans()+len(views) > wire.MaxLoans {
		return fault.New(strategy.ErrNoSpace, "the peer would hold more than the limit of %d buffers", wire.MaxLoans)
	}
	return nil
}

func (a *Account) show(s *slab) showing {
	shown, ok := a.shown[s]
	if !ok {
		a.lastNumber++
		shown = showing{number: a.lastNumber}
		a.shown[s], s.shownTo[a] = shown, struct{}{}
	}
	return shown
}

func (a *Account) openLoan(h *hold, length int) uint32 {
	number := uint32(len(a.loans))
	if free := len(a.freeLoans); free > 0 {
		number, a.freeLoans = a.freeLoans[free-1], a.freeLoans[:free-1]
	} else {
		a.loans = append(a.loans, loan{})
	}
	a.loans[number] = loan{h, length}
	a.lentBytes += int64(length)
	a.ledger.stats.Lent += int64(length)
	h.users++
	if h.block == nil {
		a.relayed++
		h.slab.forwarded[h.origin] = h
	}
	return number
}

// loan returns the hold that is on loan under number, or nil.
func (a *Account) loan(number uint32) *hold {
	if uint64(number) >= uint64(len(a.loans)) {
		return nil
	}
	return a.loans[number].hold
}

// endLoan reports false if there is no such loan.
func (a *Account) endLoan(r wire.Return) bool {
	h := a.loan(r.Loan)
	if h == nil {
		return false
	}
	length := int64(a.loans[r.Loan].len)
	a.loans[r.Loan], a.freeLoans = loan{}, append(a.freeLoans, r.Loan)
	a.lentBytes -= length
	a.ledger.stats.Lent -= length
	if h.block == nil {
		a.relayed--
	}
	if r.Retired {
		a.ledger.retire(h)
	}
	a.ledger.letGo(h)
	return true
}

// Recall ends the loans of a message that was not sent.
func (a *Account) Recall(spans []wire.Span) {
	a.ledger.mu.Lock()
	defer a.ledger.unlock()
	for _, span := range spans {
		if span.Len > 0 {
			a.endLoan(wire.Return{Loan: span.Loan})
		}
	}
}

// Unmapped returns a slab of spans that the peer has not mapped, and its
// announcement without the handle. The segment is nil if there is none.
func (a *Account) Unmapped(spans []wire.Span) (strategy.Segment, wire.Slab) {
	a.ledger.mu.Lock()
	defer a.ledger.unlock()
	for _, span := range spans {
		if h := a.loan(span.Loan); span.Len > 0 && h != nil && !a.shown[h.slab].mapped {
			return h.slab.segment, wire.Slab{Number: a.shown[h.slab].number, ID: h.slab.id}
		}
	}
	return nil, wire.Slab{}
}

// Mapped records that the peer has mapped the slab that was announced.
func (a *Account) Mapped(announced wire.Slab) {
	a.ledger.mu.Lock()
	defer a.ledger.unlock()
	// The slab may have been dropped since, and even be shown anew.
	if s := a.ledger.slabs[announced.ID]; a.shown[s].number == announced.Number {
		a.shown[s] = showing{announced.Number, true}
	}
}

// Lent returns what the peer has on loan.
func (a *Account) Lent() (buffers int, bytes int64) {
	a.ledger.mu.Lock()
	defer a.ledger.unlock()
	a.collect()
	return a.openLoans(), a.lentBytes
}

// Settle takes in one return.
func (a *Account) Settle(r wire.Return) {
	a.ledger.mu.Lock()
	defer a.ledger.unlock()
	a.settle(r)
	a.collect()
}

func (a *Account) settle(r wire.Return) bool {
	ok := a.endLoan(r)
	if !ok && !a.closed {
		a.peer.Fail(wire.Garbage("it returned loan %d, which it does not have", r.Loan))
	}
	return ok
}

// Collect takes in the returns that have arrived. It does not look for that of the
// loan just made, since the peer is about to write it.
func (a *Account) Collect() {
	a.ledger.mu.Lock()
	if a.urgent() {
		a.collect()
	} else {
		a.collectDownTo(1)
	}
	a.ledger.unlock()
}

// Woken is Collect after a wake-up from the peer.
func (a *Account) Woken() {
	a.ledger.mu.Lock()
	defer a.ledger.unlock()
	if a.awaiting {
		a.awaiting = false
		a.ledger.summonJanitor()
	}
	a.collect()
}

// urgent reports whether someone may be waiting for a return: an Alloc here, or
// one in the Node that we borrowed from.
func (a *Account) urgent() bool { return a.relayed > 0 || a.ledger.waiters > 0 }

// collect asks for a wake-up only if that is urgent. Other returns cost no
// system call, and wait in the ring for a later Send, Alloc or tick.
func (a *Account) collect() {
	if a.urgent() {
		a.await()
	}
	a.collectDownTo(0)
}

func (a *Account) collectDownTo(loans int) {
	for a.uncollected = 0; a.openLoans() > loans; {
		if r, ok := a.peer.NextReturn(); !ok || !a.settle(r) {
			return
		}
	}
}

func (a *Account) await() {
	if a.openLoans() > 0 && !a.awaiting {
		a.awaiting = true
		a.peer.AwaitReturn()
	}
}

func (l *Ledger) collectAll() {
	for a := range l.accounts {
		a.collect()
	}
}
