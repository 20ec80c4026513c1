package goplugin

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
)

// A call is the Buffers of one gRPC call, at one end.
type call struct {
	exchange    *exchange
	id          uint64
	peerAccepts bool

	// These are guarded by the exchange's mu.
	inbox    [][]handoff.Buffer // for the gRPC messages not yet received
	attached []handoff.Buffer   // for the next one sent
	current  []handoff.Buffer   // what the handler is reading; only it may release them
	claimed  bool               // a handler has started
	returned bool               // the handler has
	ended    bool
}

type callKey struct{}

func release(bufs []handoff.Buffer) { handoff.Message{Buffers: bufs}.Release() }

func (c *call) attach(bufs []handoff.Buffer) error {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	if c.ended {
		return c.whyEnded()
	}
	for _, b := range bufs {
		c.attached = append(c.attached, b.Retain())
	}
	return nil
}

func (c *call) whyEnded() error { return rpcError(cmp.Or(c.exchange.failure, errCallEnded)) }

// sendAttached precedes each gRPC message.
func (c *call) sendAttached(ctx context.Context) error {
	x := c.exchange
	x.mu.Lock()
	bufs := c.attached
	c.attached = nil
	x.mu.Unlock()
	defer release(bufs)
	return c.send(ctx, next, bufs)
}

func (c *call) send(ctx context.Context, kind byte, bufs []handoff.Buffer) error {
	x := c.exchange
	var meta [metaLen]byte
	binary.LittleEndian.PutUint64(meta[:], c.id)
	meta[8] = kind
	if err := x.data.Send(ctx, meta[:], bufs...); err != nil {
		return rpcError(err)
	}
	x.mu.Lock()
	late := c.ended || c.returned // the notice of that may have overtaken this message
	x.mu.Unlock()
	if late || x.unnoticed.Add(int64(64+32*len(bufs))) >= noticeEvery {
		x.unnoticed.Store(0)
		x.notify(0)
	}
	return nil
}

// errUnpaired means that an interceptor at the other end sent a gRPC message
// from outside ours. Such a message has no Buffers.
var errUnpaired = fault.Invalid("a message came without its Buffers")

// take follows each gRPC message, and hands over its Buffers.
func (c *call) take() ([]handoff.Buffer, error) {
	x := c.exchange
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(c.inbox) == 0 {
		x.drain()
	}
	if c.ended {
		return nil, c.whyEnded()
	} else if len(c.inbox) == 0 {
		return nil, errUnpaired
	}
	bufs := c.inbox[0]
	c.inbox[0], c.inbox = nil, c.inbox[1:]
	return bufs, nil
}

// show makes bufs what the handler sees, and releases what it saw before.
func (c *call) show(bufs []handoff.Buffer) {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	release(c.current)
	if c.current = bufs; c.returned { // a goroutine that the handler left behind has received
		release(bufs)
	}
}

// finish ends the call here, and reports whether it was still going on.
func (c *call) finish() bool {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	going := !c.ended
	c.end()
	return going
}

// abandon ends the call at both ends.
func (c *call) abandon() {
	if c.finish() {
		c.exchange.notify(c.id)
	}
}

// end is finish with mu held.
func (c *call) end() {
	for _, bufs := range c.inbox {
		release(bufs)
	}
	release(c.attached)
	c.inbox, c.attached, c.ended = nil, nil, true
	delete(c.exchange.calls, c.id)
}
