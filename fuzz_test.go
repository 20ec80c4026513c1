package handoff_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/internal/wire"
)

// Whatever a peer says, the connection must end, every Buffer that it delivers
// must be readable, and nothing may stay borrowed.
func (r rig) drain(n *handoff.Node, conn *handoff.Conn) {
	for {
		m, err := conn.Recv(r.ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			r.Fatal("the connection never ended")
		} else if err != nil {
			break
		}
		for _, b := range m.Buffers {
			if len(b.Bytes()) > rogueSlab || bytes.Count(b.Bytes(), []byte{0}) != len(b.Bytes()) {
				r.Fatal("a Buffer is not within the peer's slab")
			}
		}
		m.Release()
	}
	if ok(r, conn.Close()); n.Stats().BorrowedBytes != 0 {
		r.Fatalf("afterwards the Node has %+v", n.Stats())
	}
}

type script struct {
	io.Reader
	io.Writer
}

func (script) Close() error { return nil }

func FuzzHandshake(f *testing.F) {
	golden := testenv.GoldenWire(f)
	for _, name := range []string{"hello", "hello-later", "refuse"} {
		f.Add(slices.Concat(golden["preamble"], golden[name], golden["ring"], golden["ack"]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t)
		n := r.node()
		if conn, err := n.Attach(r.ctx, script{bytes.NewReader(data), io.Discard}); err == nil {
			r.drain(n, conn)
		} else if errors.Is(err, context.DeadlineExceeded) {
			t.Fatal("the handshake never ended")
		}
	})
}

func FuzzFrames(f *testing.F) {
	for _, frame := range testenv.GoldenWire(f) {
		f.Add(slices.Concat(lending(wire.Span{Slab: 1, Off: 1, Len: 100}), frame))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t)
		n := r.node()
		g := r.rogue(n, 0)
		go func() {
			for range g.frames { //nolint:revive // only so that the victim's writes never block
			}
		}()
		g.say(data)
		ok(t, g.stream.Close())
		r.drain(n, g.victim)
	})
}

func FuzzRingContents(f *testing.F) {
	payload := wire.AppendMessage(nil, []byte("meta"), []wire.Span{{Slab: 1, Off: 1, Len: 100}})
	f.Add([]byte{1}, []byte{4, 0, 0, 0, 0, 0, 0, 0, 9}, append([]byte{byte(len(payload)), 0, 0, 0, 0, 0, 0, 0}, payload...))
	f.Fuzz(func(t *testing.T, control, returns, messages []byte) {
		r := newRig(t)
		n := r.node()
		g := r.rogue(n, wire.Rings)
		copy(g.ring, control)
		copy(g.ring[4096:], returns)
		copy(g.ring[36864:], messages)
		ok(t, g.stream.Close())
		r.drain(n, g.victim)
	})
}
