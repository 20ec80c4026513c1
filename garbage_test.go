package handoff_test

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/ring"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// A rogue shakes hands properly, announces slab 1, and then says what a test
// tells it to.
type rogue struct {
	rig
	stream net.Conn
	frames chan []byte // kind, then body
	ring   []byte      // its own ring segment, if it offered rings
	theirs []byte      // the victim's
	victim *handoff.Conn
}

const rogueSlab = 4096

func (r rig) rogue(n *handoff.Node, features wire.Features) *rogue {
	r.Helper()
	s, err := registry.Open(r.cfg)
	ok(r, err)
	r.Cleanup(func() { ok(r, s.Close()) })
	ours, theirs := r.pipe()
	g := &rogue{rig: r, stream: ours, frames: make(chan []byte, 1000)}
	go func() {
		defer close(g.frames)
		frames := wire.NewReader(ours)
		for kind, body, err := frames.Next(); err == nil; kind, body, err = frames.Next() {
			g.frames <- append([]byte{byte(kind)}, body...)
		}
	}()
	attached := inBackground(func() (err error) { g.victim, err = n.Attach(r.ctx, theirs); return err })
	g.say([]byte(wire.Preamble), wire.Hello{MinVersion: 1, MaxVersion: 9, Features: features | 1<<20, Strategy: s.Name(), Address: s.Address()}.Frame())
	hello, err := wire.ParseHello(g.expect(wire.KindHello))
	ok(r, err)
	share := func(size int) ([]byte, strategy.Handle) {
		seg, err := s.Create(r.ctx, size, strategy.ReadOnly)
		ok(r, err)
		r.Cleanup(func() { ok(r, s.Release(seg)) })
		h, err := s.Export(r.ctx, seg, hello.Address)
		ok(r, err)
		return seg.Bytes(), h
	}
	if features&wire.Rings != 0 {
		seg, err := s.Import(r.ctx, strategy.Handle(g.expect(wire.KindRing)))
		ok(r, err)
		r.Cleanup(func() { ok(r, s.Release(seg)) })
		g.theirs = seg.Bytes()
		var h strategy.Handle
		g.ring, h = share(ring.SegmentSize)
		g.say(wire.Frame(wire.KindRing, []byte(h)), wire.Ack{}.Frame())
		g.expect(wire.KindAck)
	}
	ok(r, <-attached)
	_, h := share(rogueSlab)
	g.say(wire.Slab{Number: 1, ID: wire.SlabID([]byte(h[len(h)-16:])), Handle: h}.Frame())
	g.expect(wire.KindAck)
	return g
}

func (g *rogue) say(data ...[]byte) { _, _ = g.stream.Write(slices.Concat(data...)) } // it may be cut off at any byte

func (g *rogue) expect(kind wire.Kind) []byte {
	g.Helper()
	for frame := range g.frames {
		if wire.Kind(frame[0]) == kind {
			return frame[1:]
		}
	}
	g.Fatalf("the stream ended before a frame of kind %d", kind)
	return nil
}

// recvError reads every byte of every message until Recv fails.
func (g *rogue) recvError() error {
	for {
		m, err := g.victim.Recv(g.ctx)
		if err != nil {
			return err
		}
		for _, b := range m.Buffers {
			ok(g, pattern.Guard(func() error { _ = slices.Max(append(b.Bytes(), 0)); return nil }))
		}
		m.Release()
	}
}

func lending(spans ...wire.Span) []byte { return wire.MessageFrame(nil, spans) }

func TestN8_GarbageEndsThatConnectionOnly(t *testing.T) {
	r := newRig(t)
	n, out, in := r.pair()
	held := r.filled(n, 100, 1)
	for name, garbage := range map[string][]byte{
		"an unknown kind":          wire.Frame(99, nil),
		"a frame of 4 GiB":         {0xff, 0xff, 0xff, 0xff, byte(wire.KindMessage)},
		"a second hello":           wire.Hello{}.Frame(),
		"an empty message":         wire.Frame(wire.KindMessage, nil),
		"a false count":            wire.Frame(wire.KindMessage, []byte{9, 0, 0, 0, wire.Deliver}),
		"too much meta":            wire.MessageFrame(make([]byte, wire.MaxMeta+1), nil),
		"an unknown slab":          lending(wire.Span{Slab: 2, Len: 1}),
		"a dropped slab":           append(wire.NumberFrame(wire.KindDrop, 1), lending(wire.Span{Slab: 1, Len: 1})...),
		"a span past the end":      lending(wire.Span{Slab: 1, Off: 1, Len: rogueSlab}),
		"a span that wraps around": lending(wire.Span{Slab: 1, Off: math.MaxUint64, Len: 2}),
		"a good span, then a bad":  lending(wire.Span{Slab: 1, Len: 1}, wire.Span{Loan: 1, Slab: 1, Len: math.MaxUint64}),
		"a return of no loan":      wire.Frame(wire.KindReturn, []byte{7, 0, 0, 0}),
		"unearned credit":          wire.NumberFrame(wire.KindCredit, 1),
		"acks unasked":             slices.Repeat(wire.Ack{Number: 5}.Frame(), 2),
		"a short slab frame":       wire.Frame(wire.KindSlab, []byte{1}),
	} {
		t.Run(name, func(t *testing.T) {
			g := rig{t, r.ctx, r.cfg, true}.rogue(n, 0)
			g.say(wire.MessageFrame([]byte("fine"), []wire.Span{{Slab: 1, Len: rogueSlab}}), garbage)
			first := g.recv(g.victim)
			want(t, g.recvError(), handoff.ErrInvalid)
			want(t, g.victim.Send(r.ctx, nil), handoff.ErrPeerGone)
			mentions(t, wire.ParseRefuse(g.expect(wire.KindRefuse)), "broke the protocol")
			if first.Buffers[0].Bytes()[rogueSlab-1] != 0 {
				t.Error("the message before the garbage is damaged")
			}
		})
	}
	ok(t, out.Send(r.ctx, nil, held))
	r.intact(r.recv(in).Buffers[0], 100, 1)
	if got := n.Stats().BorrowedBytes; got != 0 {
		t.Errorf("%d bytes are still borrowed", got)
	}
}

func TestN8_FloodPastTheWindow(t *testing.T) {
	r := newRig(t)
	g := r.rogue(r.node(), 0)
	g.say(slices.Repeat(wire.MessageFrame(make([]byte, wire.MaxMeta), nil), 10))
	want(t, g.recvError(), handoff.ErrInvalid)
}

func TestN8_GarbageInTheRings(t *testing.T) {
	r := newRig(t)
	n := r.node()
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		g := r.rogue(n, wire.Rings)
		rings := ring.NewPair(g.ring, make([]byte, ring.SegmentSize))
		for range 20 { // plausible records, with one byte wrong in some
			record := wire.AppendMessage(nil, []byte("meta"), []wire.Span{{Loan: random.Uint32N(9), Slab: 1, Origin: random.Uint32N(9), Off: 64, Len: 100}})
			if random.IntN(4) == 0 {
				record[random.IntN(len(record))] = byte(random.Uint32())
			}
			rings.MessagesOut.Write(record)
		}
		rings.ReturnsOut.Write(binary.LittleEndian.AppendUint32(nil, random.Uint32()>>random.IntN(32))[:1+random.IntN(4)])
		rings.MessagesOut.Write(make([]byte, wire.MaxMessage+1))
		g.say(wire.Frame(wire.KindWake, nil))
		want(t, g.recvError(), handoff.ErrInvalid)
	}
	if got := n.Stats().BorrowedBytes; got != 0 {
		t.Errorf("%d bytes are still borrowed", got)
	}
}

func TestN8_ImpossibleReadCount(t *testing.T) {
	r := newRig(t)
	g := r.rogue(r.node(), wire.Rings)
	binary.LittleEndian.PutUint64(g.ring[128:], math.MaxUint64)
	var err error
	for sent := 0; err == nil; sent++ {
		if err = g.victim.Send(r.ctx, nil); sent > wire.Window/wire.MessageSlot {
			t.Fatal("unread messages were overwritten")
		}
	}
	want(t, g.recvError(), handoff.ErrInvalid)
}

func TestN8_BadClientsDoNotTroubleAccept(t *testing.T) {
	r := newRig(t)
	l, name := r.listen(r.node())
	endpoint, err := localsock.Endpoint(name)
	ok(t, err)
	for _, says := range []string{"", "", "hand", "GET / HTTP/1.1\r\n\r\n", wire.Preamble + "\xff\xff\xff\xff\xff"} {
		client, err := localsock.Dial(r.ctx, endpoint, nil)
		ok(t, err)
		defer client.Close()
		if says != "" {
			_, err = io.WriteString(client, says)
			ok(t, err)
		}
	}
	conn, err := r.node().Dial(r.ctx, name)
	ok(t, err)
	ok(t, conn.Send(r.ctx, []byte("real")))
	mentions(t, string(r.recv(r.accept(l)).Meta), "real")
}

func TestN8_MismatchesNameBothSides(t *testing.T) {
	r := newRig(t)
	listener := r.node()
	_, name := r.listen(listener)
	r.cfg.Strategy = []string{"file_system"}
	_, err := r.node().Dial(r.ctx, name)
	want(t, err, errors.ErrUnsupported)
	mentions(t, err, "file_system", listener.Stats().Strategy)

	future, stream := r.pipe()
	go func() { _, _ = io.Copy(io.Discard, future) }()
	go func() {
		_, _ = future.Write(append([]byte(wire.Preamble), wire.Hello{MinVersion: 77, MaxVersion: 78}.Frame()...))
	}()
	_, err = listener.Attach(r.ctx, stream)
	want(t, err, errors.ErrUnsupported)
	mentions(t, err, "1 to 1", "77 to 78")
}
