package stage

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
)

// StartNode starts a player and has it open a Node.
func (s *Stage) StartNode(role string) *Player {
	p := s.Spawn(role)
	Must(p, openNodeOp, actor.None{})
	return p
}

// CloseNode has p close its Node, and keep what it holds.
func (p *Player) CloseNode() { Must(p, closeNodeOp, actor.None{}) }

// An End is one player's end of a connection.
type End struct {
	player *Player
	id     int
}

// Connect connects p to q.
func (p *Player) Connect(q *Player) (near, far End) {
	name := "conform-" + rand.Text()
	listener := Must(q, listenOp, name)
	near = End{p, Must(p, dialOp, name)}
	return near, End{q, Must(q, acceptOp, listener)}
}

// Close closes the end.
func (e End) Close() { Must(e.player, hangUpOp, e.id) }

// A Buffer is one player's reference to a filled handoff.Buffer.
type Buffer struct {
	holder *Player
	content
}

// Alloc has p allocate a Buffer and fill it. There must be room for it.
func (p *Player) Alloc(size int) Buffer {
	seed := p.stage.Rand.Uint64()
	seen := Must(p, allocOp, allocation{size, seed, p.stage.Patience()})
	p.stage.watch(p, seen.Addr, size)
	return Buffer{p, content{seen.ID, size, seed}}
}

// Send sends a message of one Buffer.
func (e End) Send(b Buffer) { Must(e.player, sendOp, sending{e.id, b.content}) }

// TryRecv receives a message.
func (e End) TryRecv() (Buffer, error) {
	got, err := Try(e.player, recvOp, e.id)
	return Buffer{e.player, got}, err
}

// Recv receives a message, and verifies that it is the one that carried sent.
func (e End) Recv(sent Buffer) Buffer {
	b, err := e.TryRecv()
	e.player.ok("Recv", err)
	if b.Seed != sent.Seed {
		e.player.stage.Fail(fmt.Sprintf("the message marked %d to come next", sent.Seed), fmt.Sprintf("the one marked %d", b.Seed))
	}
	b.Size = sent.Size
	b.Verify()
	return b
}

// Verify checks that the Buffer is as it was filled.
func (b Buffer) Verify() {
	if _, err := Try(b.holder, checkBufferOp, b.content); err != nil {
		b.holder.stage.Fail("the held buffer to be intact in "+b.holder.String(), err)
	}
}

// Release releases the reference.
func (b Buffer) Release() { Must(b.holder, releaseBufferOp, b.ID) }

// The rest of this file runs in players.

var (
	ownNode   *handoff.Node
	listeners table[*handoff.Listener]
	conns     table[*handoff.Conn]
	buffers   table[handoff.Buffer]
)

// OwnNode returns the Node of the player that this process is.
func OwnNode() *handoff.Node { return ownNode }

type (
	allocation struct {
		Size    int
		Seed    uint64
		Timeout time.Duration
	}
	sending struct {
		Conn   int
		Buffer content
	}
)

var (
	openNodeOp = actor.Define("handoff.Open", func(context.Context, actor.None) (_ actor.None, err error) {
		ownNode, err = handoff.Open(ownConfig)
		return actor.None{}, err
	})
	closeNodeOp = actor.Define("Node.Close", func(context.Context, actor.None) (actor.None, error) {
		return actor.None{}, ownNode.Close()
	})
	listenOp = actor.Define("Listen", func(_ context.Context, name string) (int, error) {
		l, err := ownNode.Listen(name)
		return listeners.add(l), err
	})
	acceptOp = actor.Define("Accept", func(ctx context.Context, id int) (int, error) {
		l := listeners.take(id)
		defer l.Close()
		conn, err := l.Accept(ctx)
		return conns.add(conn), err
	})
	dialOp = actor.Define("Dial", func(ctx context.Context, name string) (int, error) {
		conn, err := ownNode.Dial(ctx, name)
		return conns.add(conn), err
	})
	hangUpOp = actor.Define("Conn.Close", func(_ context.Context, id int) (actor.None, error) {
		return actor.None{}, conns.get(id).Close()
	})
	allocOp = actor.Define("Alloc", func(ctx context.Context, in allocation) (sighting, error) {
		ctx, cancel := within(ctx, in.Timeout)
		defer cancel()
		b, err := ownNode.Alloc(ctx, in.Size)
		if err != nil {
			return sighting{}, err
		}
		return sighting{ID: buffers.add(b), Addr: addressOf(b.Bytes())}, pattern.Fill(b.Bytes(), in.Seed)
	})
	sendOp = actor.Define("Send", func(ctx context.Context, in sending) (actor.None, error) {
		return actor.None{}, conns.get(in.Conn).Send(ctx, binary.LittleEndian.AppendUint64(nil, in.Buffer.Seed), buffers.get(in.Buffer.ID))
	})
	recvOp = actor.Define("Recv", func(ctx context.Context, id int) (content, error) {
		m, err := conns.get(id).Recv(ctx)
		if err != nil {
			return content{}, err
		}
		return content{ID: buffers.add(m.Buffers[0]), Seed: binary.LittleEndian.Uint64(m.Meta)}, nil
	})
	checkBufferOp = actor.Define("reading a buffer", func(_ context.Context, in content) (actor.None, error) {
		return actor.None{}, in.check(buffers.get(in.ID).Bytes())
	})
	releaseBufferOp = actor.Define("Buffer.Release", func(_ context.Context, id int) (actor.None, error) {
		buffers.take(id).Release()
		return actor.None{}, nil
	})
)

func finishNode() error {
	if ownNode == nil {
		return nil
	}
	for _, b := range buffers.takeAll() {
		b.Release()
	}
	return ownNode.Close()
}
