package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/ledger"
	"github.com/handoff/handoff/internal/stream"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

func checkLimits(meta, buffers int) error {
	if meta > wire.MaxMeta {
		return fault.New(strategy.ErrNoSpace, "%d bytes of meta are over the limit of %d; put them in a Buffer", meta, wire.MaxMeta)
	}
	if buffers > wire.MaxBuffers {
		return fault.New(strategy.ErrNoSpace, "%d buffers are over the limit of %d a message; send several", buffers, wire.MaxBuffers)
	}
	return nil
}

// Send lends views to the peer in one message.
func (l *Link) Send(ctx context.Context, meta []byte, views []ledger.View) error {
	if err := checkLimits(len(meta), len(views)); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(views) == 0 {
		return l.publish(ctx, meta, nil)
	}
	var room [2]wire.Span // most messages need no heap
	spans := room[:min(len(views), len(room))]
	if len(views) > len(room) {
		spans = make([]wire.Span, len(views))
	}
	mapped, due, err := l.account.Lend(views, spans)
	if err != nil {
		if errors.Is(err, ledger.ErrAccountClosed) {
			return l.sendFailure()
		}
		return err
	}
	if !mapped {
		err = l.explain(ctx, l.announce(ctx, spans))
	}
	if err == nil {
		err = l.publish(ctx, meta, spans)
	}
	if err != nil {
		l.account.Recall(spans)
	} else if due {
		l.account.Collect() // now, while the message travels, this delays nobody
	}
	return err
}

// explain prefers the root cause of a failed Send to its symptom.
func (l *Link) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(l.sendFailure(), ctx.Err(), err)
}

// sendFailure returns nil while the link lives.
func (l *Link) sendFailure() error {
	if l.life.Err() == nil {
		return nil
	}
	switch cause := context.Cause(l.life); {
	case errors.Is(cause, io.EOF):
		return errLeft
	case errors.Is(cause, strategy.ErrClosed), errors.Is(cause, strategy.ErrPeerGone):
		return cause
	default:
		return fault.New(strategy.ErrPeerGone, "the connection has ended: %s", cause.Error())
	}
}

func (l *Link) publish(ctx context.Context, meta []byte, spans []wire.Span) error {
	done, err := l.tryPublish(meta, spans, glance)
	if !done {
		waitErr := l.space.wait(ctx, func(a attempt) (done bool) {
			done, err = l.tryPublish(meta, spans, a)
			return done
		})
		err = cmp.Or(waitErr, err)
	}
	if err == nil && l.rings == nil {
		err = l.commit(ctx, wire.MessageFrame(meta, spans), wire.Cost(wire.MessageLen(meta, spans)))
	}
	return l.explain(ctx, err)
}

// tryPublish puts the message in the ring if it fits. That commits it: the peer
// drains the ring even if the wake-up never arrives. Without rings it only takes
// the credit.
func (l *Link) tryPublish(meta []byte, spans []wire.Span, a attempt) (done bool, err error) {
	length, r := wire.MessageLen(meta, spans), l.rings
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	switch {
	case l.life.Err() != nil:
		return true, l.life.Err()
	case r == nil:
		if done = l.credit >= wire.Cost(length); done {
			l.credit -= wire.Cost(length)
		}
		return done, nil
	case r.PeerClosed():
		return true, errLeft
	case a == beforeSleep:
		r.Space.Await()
	}
	if done, err = r.MessagesOut.Fits(length); err != nil {
		l.end(wire.Garbage("%w", err))
		return true, err
	} else if done {
		l.encoded = wire.AppendMessage(l.encoded[:0], meta, spans)
		r.MessagesOut.Write(l.encoded)
		r.Nap.Answer() // first, or it could end a nap that the woken peer takes next
		if r.Message.Awaited() {
			l.post(wakeFrame)
		}
	}
	return done, nil
}

// commit writes a message for which cost has been taken from the credit.
func (l *Link) commit(ctx context.Context, frame []byte, cost int) error {
	ctx, cancel := l.within(ctx)
	defer cancel()
	err := l.stream.Commit(ctx, frame)
	if err != nil {
		return cmp.Or(l.addCredit(uint32(cost)), err)
	}
	return nil
}

func (l *Link) addCredit(amount uint32) error {
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	if amount > uint32(wire.Window-l.credit) {
		return wire.Garbage("it credits more than it was sent")
	}
	l.credit += int(amount)
	l.space.ring()
	return nil
}

// announce has the peer map the slabs of spans. One announcement is under way
// at a time, and if its sender gives up, the next one waits for the answer.
func (l *Link) announce(ctx context.Context, spans []wire.Span) error {
	ctx, cancel := l.within(ctx)
	defer cancel()
	select {
	case l.announcing <- struct{}{}:
		defer func() { <-l.announcing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.unanswered.Number != 0 {
		if _, err := l.awaitAck(ctx); err != nil {
			return err
		}
	}
	for {
		seg, slab := l.account.Unmapped(spans)
		if seg == nil {
			return nil
		}
		var err error
		if slab.Handle, err = l.strategy.Export(ctx, seg, l.peer); err != nil {
			return err
		}
		l.unanswered = slab
		l.post(slab.Frame())
		ack, err := l.awaitAck(ctx)
		if err != nil {
			return err
		}
		if ack.Failure != nil {
			return fmt.Errorf("share a slab: %w", ack.Failure)
		}
	}
}

func (l *Link) awaitAck(ctx context.Context) (ack wire.Ack, err error) {
	select {
	case ack = <-l.acks:
	case <-l.stream.Broken():
		return ack, stream.ErrBroken
	case <-ctx.Done():
		return ack, ctx.Err()
	}
	if ack.Number != l.unanswered.Number {
		err = wire.Garbage("it acknowledged slab %d instead of %d", ack.Number, l.unanswered.Number)
		l.end(err)
		return ack, err
	}
	if ack.Failure == nil {
		l.account.Mapped(l.unanswered)
	}
	l.unanswered = wire.Slab{}
	return ack, nil
}
