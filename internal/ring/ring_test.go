package ring

import (
	"bytes"
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"

	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/internal/wire"
)

func ends() (a, b *Pair) {
	x, y := make([]byte, SegmentSize), make([]byte, SegmentSize)
	return NewPair(x, y), NewPair(y, x)
}

func TestRingIsAQueue(t *testing.T) {
	testenv.SeedRapid(50)
	rapid.Check(t, func(t *rapid.T) {
		a, b := ends()
		var queue [][]byte
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				payload := bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, rapid.IntRange(1, wire.MaxMessage).Draw(t, "length"))
				if fits, err := a.MessagesOut.Fits(len(payload)); fits {
					a.MessagesOut.Write(payload)
					queue = append(queue, payload)
				} else if err != nil || len(queue) == 0 {
					t.Fatalf("no room after %d records: %v", len(queue), err)
				}
			},
			"read": func(t *rapid.T) {
				var want []byte
				if len(queue) > 0 {
					want, queue = queue[0], queue[1:]
				}
				if got, err := b.MessagesIn.Read(); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("read %d bytes (%v), want %d others", len(got), err, len(want))
				}
			},
		})
	})
}

func TestOldPayloadNeverPassesForAHeader(t *testing.T) {
	a, b := ends()
	lap := b.MessagesIn.Capacity()
	forged := make([]byte, wire.MessageSlot) // its last word starts the second slot
	binary.LittleEndian.PutUint64(forged[wire.MessageSlot-headerLen:], uint64(lap+1)<<32|1)
	for i := range lap {
		payload := []byte{1}
		if i == 0 {
			payload = forged
		}
		a.MessagesOut.Write(payload)
		if got, err := b.MessagesIn.Read(); err != nil || !bytes.Equal(got, payload) {
			t.Fatalf("record %d is %v (%v)", i, got, err)
		}
	}
	if got, _ := b.MessagesIn.Read(); got != nil {
		t.Errorf("read %v, which nobody sent", got)
	}
}

func TestOneWakeUpForEachRequest(t *testing.T) {
	a, b := ends()
	before := b.Message.Awaited()
	a.Message.Await()
	if before || b.Space.Awaited() || !b.Message.Awaited() || b.Message.Awaited() {
		t.Error("the wake-ups do not match the requests")
	}
}

// The offsets are those of docs/protocol.md, and must never change.
func TestLayoutIsAsReleased(t *testing.T) {
	own, peer := make([]byte, 299_008), make([]byte, 299_008)
	p, other := NewPair(own, peer), NewPair(peer, own)
	for _, w := range []*Writer{&p.MessagesOut, &p.MessagesOut, &p.ReturnsOut, &p.ReturnsOut, &other.MessagesOut, &other.ReturnsOut, &other.ReturnsOut} {
		w.Write([]byte{7})
	}
	for _, r := range []*Reader{&p.MessagesIn, &p.ReturnsIn, &p.ReturnsIn} {
		_, _ = r.Read()
		r.Report()
	}
	for _, s := range []*Signal{&p.Message, &p.Space, &p.Space, &p.Return, &p.Return, &p.Return} {
		s.Await()
	}
	for range 4 {
		p.Nap.Await()
	}
	other.Nap.Await()
	p.Nap.Answer()
	p.MarkClosed()
	want := make([]byte, SegmentSize)
	for at, value := range map[int]uint64{
		0: 1, 8: 1, 16: 2, 24: 3, 32: 4, 40: 1, 128: 1, 256: 2,
		4096: 1, 4104: 7, 4112: 1<<32 | 1, 4120: 7, 36864: 1, 36872: 7, 36928: 1<<32 | 1, 36936: 7,
	} {
		binary.LittleEndian.PutUint64(want[at:], value)
	}
	if !bytes.Equal(own, want) {
		t.Error("the segment's layout has changed")
	}
}
