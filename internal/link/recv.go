package link

import (
	"context"

	"github.com/handoff/handoff/internal/ledger"
	"github.com/handoff/handoff/internal/wire"
)

// creditAbove is the use of the window above which each Recv credits the
// sender. Below it the largest message still fits, so no sender is waiting.
const creditAbove = 64 << 10

// viewBatch is how many views one allocation provides, to successive messages.
const viewBatch = 32

type queued struct {
	meta  []byte
	views []ledger.View
	cost  int // 0 if it came through the ring
}

// Recv returns the next message.
func (l *Link) Recv(ctx context.Context) (meta []byte, views []ledger.View, err error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	meta, views, done, err := l.tryRecv(l.messages.first())
	if !done {
		if waitErr := l.messages.wait(ctx, func(a attempt) (done bool) {
			meta, views, done, err = l.tryRecv(a)
			return done
		}); waitErr != nil {
			return nil, nil, waitErr
		}
	}
	return meta, views, err
}

// TryRecv reports done if it has a message or the link's verdict.
func (l *Link) TryRecv() (meta []byte, views []ledger.View, done bool, err error) {
	return l.tryRecv(glance)
}

func (l *Link) tryRecv(a attempt) (meta []byte, views []ledger.View, done bool, err error) {
	l.recvMu.Lock()
	switch {
	case len(l.backlog) > 0:
		meta, views = l.dequeue()
		done = true
	case l.verdict != nil:
		done, err = true, l.verdict
	case l.rings != nil && !l.garbled:
		switch a {
		case lingering:
			l.rings.MessagesIn.Watch()
		case beforeNap:
			l.rings.Nap.Await()
		case beforeSleep:
			l.rings.Message.Await()
		}
		var garbage error
		if meta, views, done, garbage = l.readRing(); garbage != nil {
			l.end(garbage) // the verdict follows
		}
	}
	l.recvMu.Unlock()
	return meta, views, done, err
}

func (l *Link) readRing() (meta []byte, views []ledger.View, ok bool, err error) {
	payload, err := l.rings.MessagesIn.Read()
	if err != nil {
		err = wire.Garbage("%w", err)
	} else if payload != nil {
		if l.rings.Space.Awaited() {
			l.rings.MessagesIn.Report()
			l.post(wakeFrame)
		}
		meta, views, err = l.decode(payload)
	}
	l.garbled = err != nil
	return meta, views, payload != nil && err == nil, err
}

func (l *Link) decode(payload []byte) (meta []byte, views []ledger.View, err error) {
	shared, spans, err := wire.ParseMessage(payload, l.spans)
	if err != nil {
		return nil, nil, err
	}
	if l.spans = spans; len(spans) > 0 {
		if len(l.blankViews) < len(spans) {
			l.blankViews = make([]ledger.View, max(len(spans), viewBatch))
		}
		views, l.blankViews = l.blankViews[:len(spans):len(spans)], l.blankViews[len(spans):]
		if err := l.account.Borrow(spans, views); err != nil {
			return nil, nil, err
		}
	}
	if len(shared) > 0 {
		meta = make([]byte, len(shared))
		copy(meta, shared)
	}
	return meta, views, nil
}

// drainRing moves what is left in the ring to the backlog. It stops after one
// ring's worth, in case the peer is still writing.
func (l *Link) drainRing() error {
	for n := 0; n < l.rings.MessagesIn.Capacity() && !l.garbled; n++ {
		meta, views, ok, err := l.readRing()
		if !ok {
			return err
		}
		l.backlog = append(l.backlog, queued{meta: meta, views: views})
	}
	return nil
}

// enqueue takes in the body of a message frame.
func (l *Link) enqueue(body []byte) error {
	if l.rings != nil || len(body) == 0 || body[len(body)-1] > wire.Deliver {
		return wire.Garbage("a message frame is malformed, or bypasses the ring")
	}
	payload, verdict := body[:len(body)-1], body[len(body)-1]
	l.recvMu.Lock()
	defer l.recvMu.Unlock()
	if verdict == wire.Discard || l.verdict != nil {
		return nil
	}
	cost := wire.Cost(len(payload))
	if l.window += cost; l.window > wire.Window {
		return wire.Garbage("it sent more than the window of %d bytes", wire.Window)
	}
	meta, views, err := l.decode(payload)
	if err != nil {
		return err
	}
	l.backlog = append(l.backlog, queued{meta, views, cost})
	l.messages.ring()
	return nil
}

func (l *Link) dequeue() ([]byte, []ledger.View) {
	m := l.backlog[0]
	l.backlog[0], l.backlog = queued{}, l.backlog[1:]
	if l.uncredited += m.cost; l.window > creditAbove && l.verdict == nil {
		l.post(wire.NumberFrame(wire.KindCredit, uint32(l.uncredited)))
		l.window, l.uncredited = l.window-l.uncredited, 0
	}
	return m.meta, m.views
}

func (l *Link) discardBacklog() {
	for _, m := range l.backlog {
		for _, v := range m.views {
			v.Release()
		}
	}
	l.backlog = nil
}
