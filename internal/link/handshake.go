package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/ring"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/internal/stream"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// Open takes over raw and shakes hands, which ctx may interrupt. When life ends,
// with a cause matching strategy.ErrClosed, the link closes.
func Open(ctx, life context.Context, raw io.ReadWriteCloser, opts Options) (*Link, error) {
	l := &Link{
		strategy: opts.Strategy, credit: wire.Window,
		drained: make(chan struct{}), done: make(chan struct{}),
		announcing: make(chan struct{}, 1), acks: make(chan wire.Ack, 1),
	}
	l.life, l.end = context.WithCancelCause(life)
	frames, established := make(chan frame), make(chan struct{})
	l.stream = stream.New(raw, func(in io.Reader) { l.serve(in, frames, established) })

	setup, cancel := l.within(ctx)
	defer cancel()
	if err := (handshake{l, frames}).run(setup, opts.Features); err != nil {
		err = cmp.Or(context.Cause(life), ctx.Err(), err)
		l.end(err)
		l.releaseRings()
		l.stream.Close(wire.RefuseFrame(err))
		return nil, err
	}
	if l.rings == nil {
		opts.Spin = 0 // the frames need this very CPU to read them
	} else {
		l.messages.nap = l.rings.Nap.Take
	}
	l.space.init(opts.Spin, l.life.Done())
	l.messages.init(opts.Spin, l.drained)
	l.account = opts.Ledger.Open(accountPeer{l})
	close(established)
	context.AfterFunc(l.life, l.tearDown)
	return l, nil
}

// Refuse tells the peer on a fresh socket why it is not let in.
func Refuse(socket io.Writer, reason error) {
	_, _ = socket.Write(append([]byte(wire.Preamble), wire.RefuseFrame(reason)...))
}

// Both ends do the same in a handshake, and each speaks before it listens.
type handshake struct {
	*Link
	frames <-chan frame
}

func (h handshake) run(ctx context.Context, features wire.Features) error {
	ours := wire.Hello{
		MinVersion: wire.Version, MaxVersion: wire.Version, Features: features,
		Strategy: h.strategy.Name(), Address: h.strategy.Address(),
	}
	body, err := h.exchange(ctx, append([]byte(wire.Preamble), ours.Frame()...), wire.KindHello)
	if err != nil {
		return err
	}
	theirs, err := wire.ParseHello(body)
	if err != nil {
		return err
	}
	if err := compatible(ours, theirs); err != nil {
		return err
	}
	h.peer = theirs.Address
	if ours.Features&theirs.Features&wire.Rings != 0 {
		if err := h.shareRings(ctx); err != nil {
			return err
		}
	}
	// Our caller may send and die at once, so the peer must have all that it
	// needs to finish. If the write fails, the stream's end will tell.
	if err := h.stream.Flush(ctx); !errors.Is(err, stream.ErrBroken) {
		return err
	}
	return nil
}

func compatible(ours, theirs wire.Hello) error {
	if theirs.MinVersion > ours.MaxVersion || theirs.MaxVersion < ours.MinVersion {
		return fault.New(errors.ErrUnsupported, "this end speaks wire versions %d to %d and the peer %d to %d; upgrade the older one",
			ours.MinVersion, ours.MaxVersion, theirs.MinVersion, theirs.MaxVersion)
	}
	if spelling.Fold(ours.Strategy) != spelling.Fold(theirs.Strategy) {
		return fault.New(errors.ErrUnsupported, "this end uses the strategy %q and the peer %.80q; configure both alike",
			ours.Strategy, theirs.Strategy)
	}
	if theirs.Address == strategy.Anyone {
		return wire.Garbage("it gives Anyone as its address")
	}
	return nil
}

func (h handshake) shareRings(ctx context.Context) error {
	own, err := h.strategy.Create(ctx, ring.SegmentSize, strategy.ReadOnly)
	if err != nil {
		return err
	}
	h.ringSegments = append(h.ringSegments, own)
	handle, err := h.strategy.Export(ctx, own, h.peer)
	if err != nil {
		return err
	}
	body, err := h.exchange(ctx, wire.Frame(wire.KindRing, []byte(handle)), wire.KindRing)
	if err != nil {
		return err
	}
	peer, err := h.strategy.Import(ctx, strategy.Handle(body))
	if err != nil {
		return err
	}
	h.ringSegments = append(h.ringSegments, peer)
	if size := len(peer.Bytes()); size != ring.SegmentSize {
		return wire.Garbage("its ring segment has %d bytes, not %d", size, ring.SegmentSize)
	}
	h.rings = ring.NewPair(own.Bytes(), peer.Bytes())
	if body, err = h.exchange(ctx, wire.Ack{}.Frame(), wire.KindAck); err != nil {
		return err
	}
	return parseThen(body, wire.ParseAck, func(ack wire.Ack) error { return ack.Failure })
}

// exchange sends ours, and returns the body of the peer's next frame.
func (h handshake) exchange(ctx context.Context, ours []byte, want wire.Kind) ([]byte, error) {
	h.post(ours)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case f := <-h.frames:
		if f.err != nil {
			return nil, fmt.Errorf("handshake: %w", f.err)
		}
		if f.kind != want {
			return nil, wire.Garbage("a frame of kind %d came in the handshake instead of kind %d", f.kind, want)
		}
		return f.body, nil
	}
}
