// Package link is one connection between two Nodes.
//
// A byte stream carries the handshake, slab announcements and wake-ups, and
// tells of the peer's death by ending. A goroutine serves it whether or not
// anyone calls Recv. Messages and returns go through rings in shared memory, or
// over the stream too if the peer offers no rings.
//
// Locks are taken in this order: sendMu or recvMu, the ledger's, the stream's.
// None is held while sleeping.
package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/ledger"
	"github.com/handoff/handoff/internal/ring"
	"github.com/handoff/handoff/internal/stream"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// Options are what a link needs from its Node.
type Options struct {
	Strategy strategy.Strategy
	Ledger   *ledger.Ledger
	Spin     time.Duration
	Features wire.Features
}

// A Link is an established connection.
type Link struct {
	strategy strategy.Strategy
	peer     strategy.Address
	stream   *stream.Stream
	account  *ledger.Account

	// rings is nil if messages go over the stream. Its memory may be touched
	// under sendMu while life lasts, under recvMu until there is a verdict, and
	// by the account until that is closed.
	rings        *ring.Pair
	ringSegments []strategy.Segment

	life    context.Context // its cause is why the link ended
	end     context.CancelCauseFunc
	drained chan struct{} // closed once there is a verdict
	done    chan struct{} // closed once all is released

	sendMu  sync.Mutex
	encoded []byte
	credit  int // without rings: how much of the window is free
	space   gate

	announcing chan struct{} // a lock that a context can give up on
	unanswered wire.Slab     // guarded by announcing; Number is 0 if there is none
	acks       chan wire.Ack

	recvMu     sync.Mutex
	spans      []wire.Span
	blankViews []ledger.View
	backlog    []queued // what came over the stream, or was in the ring at the end
	window     int      // without rings: the cost of backlog, plus uncredited
	uncredited int
	garbled    bool  // the ring holds garbage, so nothing after it counts
	verdict    error // what Recv returns after the backlog
	messages   gate
}

var (
	errClosed = fault.New(strategy.ErrClosed, "the connection is closed")
	errDied   = fault.New(strategy.ErrPeerGone, "the peer died, or the stream to it broke")
	errLeft   = fault.New(strategy.ErrPeerGone, "the peer has closed the connection")

	wakeFrame  = wire.Frame(wire.KindWake, nil)
	closeFrame = wire.Frame(wire.KindClose, nil)
)

// Lent returns what the peer has on loan.
func (l *Link) Lent() (buffers int, bytes int64) { return l.account.Lent() }

// Close ends the link, and releases the messages that were never received.
func (l *Link) Close() {
	l.end(errClosed)
	<-l.done
	l.recvMu.Lock()
	defer l.recvMu.Unlock()
	l.discardBacklog()
	l.verdict = errClosed
}

// tearDown runs once life has ended, for whatever cause. It leaves only the
// backlog, so a link whose peer is gone costs nothing even before Close.
func (l *Link) tearDown() {
	defer close(l.done)
	cause := context.Cause(l.life)
	closing := errors.Is(cause, strategy.ErrClosed)

	l.sendMu.Lock() // after this no Send can publish
	if closing && l.rings != nil {
		l.rings.MarkClosed()
	}
	l.sendMu.Unlock()

	l.recvMu.Lock()
	l.verdict = cause
	if l.rings != nil {
		if err := l.drainRing(); err != nil && !closing {
			l.verdict = err
		} else if cause == errDied && l.rings.PeerClosed() { //nolint:errorlint // our own value
			l.verdict = io.EOF // its close frame was lost, but not its mark
		}
	}
	if closing {
		l.discardBacklog() // before the account closes, so that the loans go back
	}
	l.account.Close()
	l.releaseRings()
	l.recvMu.Unlock()
	close(l.drained)

	switch {
	case closing:
		l.stream.Close(closeFrame)
	case errors.Is(cause, strategy.ErrInvalid):
		l.stream.Close(wire.RefuseFrame(cause))
	default:
		l.stream.Close(nil)
	}
}

func (l *Link) releaseRings() {
	for _, seg := range l.ringSegments {
		_ = l.strategy.Release(seg) // nobody could act on a failure to unmap
	}
}

func (l *Link) post(frame []byte) {
	if err := l.stream.Post(frame); err != nil {
		l.end(err)
	}
}

// within returns a context that ends with ctx or with the link.
func (l *Link) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
