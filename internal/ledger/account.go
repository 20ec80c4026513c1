package ledger

import (
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// A Peer is the connection behind an Account. Its methods are called with the
// ledger locked, so they must neither block nor call back. None is called once
// the Account's Close has returned.
type Peer interface {
	// Return gives back a borrowed buffer.
	Return(wire.Return)
	// Drop withdraws the announcement of a slab.
	Drop(slab uint32)
	// NextReturn takes a return that has arrived without a call of Settle.
	NextReturn() (wire.Return, bool)
	// AwaitReturn arranges a call of Woken after the next such return.
	AwaitReturn()
	// Fail ends the connection because of what the peer did.
	Fail(error)
}

// An Account is what a ledger and one peer owe each other.
type Account struct {
	ledger *Ledger
	peer   Peer
	closed bool

	// What we have sent.
	shown       map[*slab]showing
	lastNumber  uint32
	loans       []loan // by number
	freeLoans   []uint32
	lentBytes   int64
	uncollected int  // the weight of the loans since the last look for returns
	relayed     int  // open loans of buffers that we borrowed ourselves
	awaiting    bool // the peer will wake us at its next return

	// What the peer has announced, by number.
	announced map[uint32]*slab
}

// ErrAccountClosed tells a connection that it has ended; it knows why.
var ErrAccountClosed = fault.New(strategy.ErrClosed, "the connection has ended")

// Open returns an account for a new connection.
func (l *Ledger) Open(peer Peer) *Account {
	a := &Account{ledger: l, peer: peer, shown: make(map[*slab]showing), announced: make(map[uint32]*slab)}
	l.mu.Lock()
	defer l.unlock()
	l.accounts[a] = struct{}{}
	return a
}

// Close takes in the last returns, and retires the loans that remain. Buffers
// borrowed from the peer stay valid until they are released.
func (a *Account) Close() {
	l := a.ledger
	l.mu.Lock()
	defer l.unlock()
	a.collect()
	a.closed = true
	delete(l.accounts, a)
	for s := range a.shown {
		delete(s.shownTo, a)
	}
	for number, loan := range a.loans {
		if loan.hold != nil {
			a.endLoan(wire.Return{Loan: uint32(number), Retired: true})
		}
	}
	for _, s := range a.announced {
		l.withdraw(s, a)
	}
	a.shown, a.announced, a.loans, a.freeLoans = nil, nil, nil, nil
}
