package handoff

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/handoff/handoff/internal/ledger"
	"github.com/handoff/handoff/internal/link"
	"github.com/handoff/handoff/internal/localsock"
)

// A Conn carries messages between two Nodes, in both directions.
type Conn struct {
	node *Node
	link *link.Link
}

// Dial connects to the Node that listens under name. If there is none, the
// error is [ErrPeerGone] at once. ctx covers the set-up only.
func (n *Node) Dial(ctx context.Context, name string) (*Conn, error) {
	conn, err := n.dial(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("handoff: dial %.300q: %w", name, cmp.Or(context.Cause(n.life), err))
	}
	return conn, nil
}

func (n *Node) dial(ctx context.Context, name string) (*Conn, error) {
	endpoint, err := localsock.Endpoint(name)
	if err = cmp.Or(err, ctx.Err(), n.life.Err()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	socket, err := localsock.Dial(ctx, endpoint, n.cfg.AllowUIDs)
	if err != nil {
		return nil, err
	}
	return n.attach(ctx, socket)
}

// Attach makes a connection of any byte stream to another process on this
// host, such as a child's stdin and stdout. Both ends call it. It takes over
// the stream and closes it, also when it fails. ctx covers the set-up only.
//
// Nothing else may read or write the stream. If it could be stdout, SIGPIPE
// does not end this process while the connection lasts.
func (n *Node) Attach(ctx context.Context, stream io.ReadWriteCloser) (*Conn, error) {
	if stream == nil {
		return nil, fmt.Errorf("handoff: attach: %w: the stream is nil", ErrInvalid)
	}
	conn, err := n.attach(ctx, stream)
	if err != nil {
		return nil, fmt.Errorf("handoff: attach: %w", err)
	}
	return conn, nil
}

func (n *Node) attach(ctx context.Context, stream io.ReadWriteCloser) (*Conn, error) {
	takenOver := false
	conn, err := addPart(n, func() (*Conn, error) {
		takenOver = true
		l, err := link.Open(ctx, n.life, stream, n.opts)
		return &Conn{n, l}, err
	})
	if !takenOver {
		_ = stream.Close()
	}
	return conn, err
}

// Send sends a copy of meta, and lends bufs to the peer. The caller still holds
// them, and must not write to them again.
//
// Once Send has returned nil the peer receives the message, in order and
// intact, even if this process dies at once. A Send that fails has delivered
// nothing, and a cancelled one leaves the connection usable.
//
// Send waits while the peer's queue is full, and while the peer maps a slab
// that is new to it. More than 64 KiB of meta or 4,096 buffers is [ErrNoSpace].
func (c *Conn) Send(ctx context.Context, meta []byte, bufs ...Buffer) error {
	if err := c.link.Send(ctx, meta, recast[ledger.View](bufs)); err != nil {
		return fmt.Errorf("handoff: send: %w", err)
	}
	return nil
}

// Recv returns the next message, which the caller must release. After the last
// one it returns [io.EOF] if the peer closed, and [ErrPeerGone] if it died. A
// cancelled Recv loses nothing.
func (c *Conn) Recv(ctx context.Context) (Message, error) {
	meta, views, err := c.link.Recv(ctx)
	return Message{meta, received(views)}, recvError(err)
}

// TryRecv is Recv without the wait: ok is false if no message has arrived.
func (c *Conn) TryRecv() (m Message, ok bool, err error) {
	meta, views, done, err := c.link.TryRecv()
	return Message{meta, received(views)}, done && err == nil, recvError(err)
}

func received(views []ledger.View) []Buffer {
	for _, v := range views {
		v.Trace()
	}
	return recast[Buffer](views)
}

func recvError(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // io.EOF is never wrapped
		return err
	}
	return fmt.Errorf("handoff: recv: %w", err)
}

// ConnStats describes what a peer has on loan: Buffers that were sent to it,
// received or not, and that it has not released.
type ConnStats struct {
	LentBuffers int
	LentBytes   int64
}

// Stats returns the current figures, by which a sender can skip a slow peer.
func (c *Conn) Stats() ConnStats {
	buffers, bytes := c.link.Lent()
	return ConnStats{buffers, bytes}
}

// Close ends the connection without waiting for the peer, which still receives
// what was sent. Buffers on either side stay valid until they are released.
// Close always returns nil.
func (c *Conn) Close() error {
	c.link.Close()
	c.node.removePart(c)
	return nil
}
