package ring

import (
	"sync/atomic"

	"github.com/handoff/handoff/internal/wire"
)

// The layout of the segment that each end of a connection writes and the other
// only reads. Words that change with every record have two cache lines to
// themselves, because processors fetch lines in pairs.
const (
	closedAt           = 0
	awaitMessageAt     = 8
	awaitSpaceAt       = 16
	awaitReturnAt      = 24
	awaitNapAt         = 32
	napAnswersAt       = 40
	messagesConsumedAt = 128
	returnsConsumedAt  = 256
	returnsAt          = 4096
	messagesAt         = returnsAt + 32<<10

	// SegmentSize is the size of that segment.
	SegmentSize = messagesAt + wire.Window

	returnSlot = 16
)

// A Pair is all that two connected processes share. Messages and returns have
// separate rings, so that unread messages never hold up returns.
type Pair struct {
	MessagesOut, ReturnsOut Writer
	MessagesIn, ReturnsIn   Reader

	// The events that either end may sleep until.
	Message, Space, Return Signal
	Nap                    Nap // until a message

	closed, peerClosed *atomic.Uint64
}

// NewPair lays a Pair over two zeroed segments of SegmentSize bytes.
func NewPair(own, peer []byte) *Pair {
	messages := func(mem []byte) slots { return newSlots(mem[messagesAt:SegmentSize], wire.MessageSlot) }
	returns := func(mem []byte) slots { return newSlots(mem[returnsAt:messagesAt], returnSlot) }
	signal := func(at int) Signal { return Signal{ours: word(own, at), theirs: word(peer, at)} }
	return &Pair{
		MessagesOut: Writer{slots: messages(own), consumed: word(peer, messagesConsumedAt)},
		ReturnsOut:  Writer{slots: returns(own), consumed: word(peer, returnsConsumedAt)},
		MessagesIn:  Reader{slots: messages(peer), consumed: word(own, messagesConsumedAt), maxLength: wire.MaxMessage},
		ReturnsIn:   Reader{slots: returns(peer), consumed: word(own, returnsConsumedAt), maxLength: wire.ReturnLen},
		Message:     signal(awaitMessageAt),
		Space:       signal(awaitSpaceAt),
		Return:      signal(awaitReturnAt),
		Nap:         Nap{signal: signal(awaitNapAt), answers: word(own, napAnswersAt), peerAnswers: word(peer, napAnswersAt)},
		closed:      word(own, closedAt),
		peerClosed:  word(peer, closedAt),
	}
}

// MarkClosed tells the peer that this end has closed rather than died.
func (p *Pair) MarkClosed() { p.closed.Store(1) }

// PeerClosed reports whether the peer has called MarkClosed.
func (p *Pair) PeerClosed() bool { return p.peerClosed.Load() != 0 }

// A Signal lets each end ask the other to wake it at the next event of one
// kind. It is a counter, since the waker cannot clear a flag in the sleeper's
// segment.
//
// No wake-up is lost if the sleeper calls Await and then looks for the event,
// and the waker causes the event and then calls Awaited: the atomics are
// sequentially consistent, so at least one of the two sees the other's store.
type Signal struct {
	ours, theirs *atomic.Uint64
	answered     uint64
}

// Await asks for one wake-up.
func (s *Signal) Await() { s.ours.Add(1) }

// Awaited reports whether the peer is owed a wake-up, which the caller must
// then send. It is not safe for concurrent use.
func (s *Signal) Awaited() bool {
	asked := s.theirs.Load()
	if asked == s.answered {
		return false
	}
	s.answered = asked
	return true
}
