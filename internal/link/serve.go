package link

import (
	"bytes"
	"errors"
	"io"

	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// A frame is what the stream gave next.
type frame struct {
	kind wire.Kind
	body []byte
	err  error
}

func readFrame(r *wire.Reader) frame {
	kind, body, err := r.Next()
	switch {
	case err != nil && !errors.Is(err, strategy.ErrInvalid):
		err = errDied
	case err == nil && kind == wire.KindRefuse:
		err = wire.ParseRefuse(body)
	}
	return frame{kind, body, err}
}

// serve reads the stream to its end. Frames go to the handshake until that
// closes established.
func (l *Link) serve(in io.Reader, handshake chan<- frame, established <-chan struct{}) {
	r := wire.NewReader(in)
	f := readFrame(r)
	for shaking := true; shaking; {
		select {
		case handshake <- frame{f.kind, bytes.Clone(f.body), f.err}:
			if f.err != nil {
				return
			}
			f = readFrame(r)
		case <-established:
			shaking = false
		case <-l.life.Done():
			return
		}
	}
	for ; f.err == nil; f = readFrame(r) {
		if err := l.handle(f.kind, f.body); err != nil {
			l.end(err)
			return
		}
	}
	l.end(f.err)
}

func (l *Link) handle(kind wire.Kind, body []byte) error {
	switch kind {
	case wire.KindWake:
		l.account.Woken()
		l.space.ring()
		l.messages.ring()
		return nil
	case wire.KindMessage:
		return l.enqueue(body)
	case wire.KindReturn:
		return parseThen(body, wire.ParseReturn, func(r wire.Return) error {
			l.account.Settle(r)
			return nil
		})
	case wire.KindCredit:
		return parseThen(body, wire.ParseNumber, l.addCredit)
	case wire.KindSlab:
		return parseThen(body, wire.ParseSlab, l.adopt)
	case wire.KindAck:
		return parseThen(body, wire.ParseAck, l.passAck)
	case wire.KindDrop:
		return parseThen(body, wire.ParseNumber, func(slab uint32) error {
			l.account.Forget(slab)
			return nil
		})
	case wire.KindClose:
		return io.EOF
	}
	return wire.Garbage("a frame of kind %d came after the handshake", kind)
}

func parseThen[T any](body []byte, parse func([]byte) (T, error), use func(T) error) error {
	value, err := parse(body)
	if err != nil {
		return err
	}
	return use(value)
}

// adopt maps a slab. A failure to do so fails the peer's Send, not the link.
func (l *Link) adopt(slab wire.Slab) error {
	seg, err := l.strategy.Import(l.life, slab.Handle)
	if err == nil {
		err = l.account.Adopt(slab, seg)
	}
	if l.life.Err() == nil { // otherwise the farewell is the answer
		l.post(wire.Ack{Number: slab.Number, Failure: err}.Frame())
	}
	return nil
}

func (l *Link) passAck(ack wire.Ack) error {
	select {
	case l.acks <- ack:
		return nil
	default:
		return wire.Garbage("it acknowledged slab %d unasked", ack.Number)
	}
}
