package conformance

import (
	"io"

	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/strategy"
)

// The cases of N3 to N5.

const (
	budget     = 24 << 20
	bufferSize = 3<<20 + 5
)

func startNodes(s *stage.Stage, roles ...string) (players []*stage.Player) {
	s.Config.MaxMemory = budget
	for _, role := range roles {
		players = append(players, s.StartNode(role))
	}
	return players
}

// overwriteBudget fills all the memory that p can get, which must be its whole
// budget. Anything that was wrongly reused changes.
func overwriteBudget(p *stage.Player) {
	for _, size := range []int{bufferSize, budget} { // the first would take the place of a lost loan
		p.Alloc(size).Release()
	}
}

func senderEnds(kill bool) func(*stage.Stage) {
	return func(s *stage.Stage) {
		players := startNodes(s, "sender", "receiver")
		sender, receiver := players[0], players[1]
		out, in := sender.Connect(receiver)
		sent := make([]stage.Buffer, 256)
		for i := range sent {
			size := 1 + s.Rand.IntN(4096)
			if i == len(sent)-1 {
				size = bufferSize // the last message is also the first in its slab
			}
			sent[i] = sender.Alloc(size)
			out.Send(sent[i])
			sent[i].Release()
		}
		if kill {
			sender.Kill()
		} else {
			sender.CloseNode()
		}
		for i := range sent {
			sent[i] = in.Recv(sent[i])
		}
		if _, err := in.TryRecv(); kill {
			s.Want("Recv after a dead peer's last message", err, strategy.ErrPeerGone)
		} else if err == nil || err.Error() != io.EOF.Error() {
			s.Fail("io.EOF after a closed peer's last message", err)
		}
		receiver.CloseNode()
		for _, b := range sent {
			b.Verify()
		}
	}
}

func disconnectedHolder(s *stage.Stage) {
	players := startNodes(s, "owner", "holder")
	owner, holder := players[0], players[1]
	for _, ownerHangsUp := range []bool{true, false} {
		out, in := owner.Connect(holder)
		b := owner.Alloc(bufferSize)
		out.Send(b)
		b.Release()
		b = in.Recv(b)
		if ownerHangsUp {
			out.Close()
		} else {
			in.Close()
		}
		overwriteBudget(owner)
		b.Verify()
		b.Release()
	}
}

func forwarderEnds(kill bool) func(*stage.Stage) {
	return func(s *stage.Stage) {
		players := startNodes(s, "owner", "forwarder", "holder")
		owner, forwarder, holder := players[0], players[1], players[2]
		out, in := owner.Connect(forwarder)
		onward, last := forwarder.Connect(holder)
		b := owner.Alloc(bufferSize)
		out.Send(b)
		b.Release()
		b = in.Recv(b)
		onward.Send(b)
		b.Release()
		b = last.Recv(b)
		if kill {
			forwarder.Kill()
		} else {
			onward.Close() // the owner hears of it only by a return that is marked retired
		}
		overwriteBudget(owner)
		b.Verify()
		owner.Kill()
		b.Verify()
	}
}

func consumersKilled(s *stage.Stage) {
	producer := startNodes(s, "producer")[0]
	for range 8 {
		consumer := s.StartNode("consumer")
		out, in := producer.Connect(consumer)
		sent := make([]stage.Buffer, 1+s.Rand.IntN(4))
		for i := range sent {
			sent[i] = producer.Alloc(bufferSize)
			out.Send(sent[i])
			sent[i].Release()
		}
		for _, b := range sent[:s.Rand.IntN(len(sent)+1)] { // the others stay unread
			if b = in.Recv(b); s.Rand.IntN(3) == 0 {
				b.Release()
			}
		}
		consumer.Kill()
		overwriteBudget(producer)
	}
}
