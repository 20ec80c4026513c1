package goplugin

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
)

// An exchange is one end of the two connections between a host and a plugin.
//
// Each gRPC message of a call that carries Buffers is preceded by one message on
// data. That has arrived by the time the gRPC message does, so nobody ever
// sleeps on data, and it costs no wake-up. Messages that no call will come for
// are flushed out by a notice on control, whose end also tells of death.
type exchange struct {
	data, control *handoff.Conn
	isHost        bool
	unnoticed     atomic.Int64 // bytes sent on data since the last notice

	mu      sync.Mutex
	calls   map[uint64]*call
	failure error // why the exchange has ended
}

// The meta of a message on data is a call's number and one of these.
const (
	next         byte = iota
	opens             // the first message of a call
	opensCollect      // the same, and the host collects Buffers
)

const metaLen = 9

// noticeEvery keeps streams that nobody reads from filling the queue of data.
const noticeEvery = 64 << 10

var errCallEnded = fault.New(context.Canceled, "the call has ended")

func newExchange(data, control *handoff.Conn, isHost bool) *exchange {
	return &exchange{data: data, control: control, isHost: isHost, calls: make(map[uint64]*call)}
}

// serve reads notices until the peer has gone, and then releases what is left.
func (x *exchange) serve() {
	for {
		m, err := x.control.Recv(context.Background())
		if m.Release(); err == nil && len(m.Meta) != 8 {
			err = fault.Invalid("the peer sent a notice of %d bytes", len(m.Meta))
		}
		if err != nil {
			x.close(err)
			return
		}
		id := binary.LittleEndian.Uint64(m.Meta)
		x.mu.Lock()
		x.drain()
		if c := x.calls[id]; c != nil && x.isHost {
			c.returned = true // its replies may still be unread
		} else if c != nil {
			c.end()
		}
		x.mu.Unlock()
		if id != 0 {
			x.notify(0) // for what this end had sent already
		}
	}
}

func (x *exchange) close(cause error) {
	if errors.Is(cause, io.EOF) {
		cause = fault.New(handoff.ErrPeerGone, "the other process has closed the link")
	}
	x.mu.Lock()
	x.failure = cause
	for _, c := range x.calls {
		c.end()
	}
	x.mu.Unlock()
	_, _ = x.data.Close(), x.control.Close()
}

// notify has the peer drain data, and tells it that this end is done with the call
// id, unless that is 0. It does not wait, since the peer may be stopped.
func (x *exchange) notify(id uint64) {
	go func() { _ = x.control.Send(context.Background(), binary.LittleEndian.AppendUint64(nil, id)) }()
}

// drain hands the messages that have arrived to their calls. mu must be held.
func (x *exchange) drain() {
	for {
		m, ok, _ := x.data.TryRecv() // control reports the end
		if !ok {
			return
		}
		var c *call
		if len(m.Meta) == metaLen && x.failure == nil {
			id, kind := binary.LittleEndian.Uint64(m.Meta), m.Meta[8]
			if c = x.calls[id]; c == nil && kind != next && !x.isHost {
				c = x.open(id, kind == opensCollect)
			}
		}
		if c != nil {
			c.inbox = append(c.inbox, m.Buffers)
		} else {
			m.Release()
		}
	}
}

// open starts a call. mu must be held.
func (x *exchange) open(id uint64, peerAccepts bool) *call {
	c := &call{exchange: x, id: id, peerAccepts: peerAccepts}
	x.calls[id] = c
	return c
}
