package wire_test

import (
	"bytes"
	"io/fs"
	"slices"
	"testing"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/inbox"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

var (
	hello   = wire.Hello{MinVersion: 1, MaxVersion: 1, Strategy: "file_descriptor", Address: "fd1:a:0123456789abcdef0123456789abcdef"}
	spans   = []wire.Span{{Loan: 1, Slab: 2, Origin: 3, Off: 1 << 32, Len: 5}, {}}
	slab    = wire.Slab{Number: 2, ID: wire.SlabID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, Handle: "handle"}
	retired = wire.Return{Loan: 1, Retired: true}
	offer   = inbox.Offer{Size: 1<<32 + 1, Access: strategy.ReadWrite}
)

func TestFramesAreWrittenAsRecorded(t *testing.T) {
	golden, returned := testenv.GoldenWire(t), retired.Encode()
	for name, got := range map[string][]byte{
		"preamble":       []byte(wire.Preamble),
		"hello":          hello.Frame(),
		"refuse":         wire.RefuseFrame(fault.New(fs.ErrPermission, "no")),
		"ring":           wire.Frame(wire.KindRing, []byte("handle")),
		"ack":            wire.Ack{Number: 2}.Frame(),
		"ack-failed":     wire.Ack{Number: 2, Failure: fault.New(strategy.ErrNoSpace, "full")}.Frame(),
		"slab":           slab.Frame(),
		"drop":           wire.NumberFrame(wire.KindDrop, 2),
		"wake":           wire.Frame(wire.KindWake, nil),
		"message":        wire.MessageFrame([]byte("meta"), spans),
		"return-retired": wire.Frame(wire.KindReturn, returned[:]),
		"credit":         wire.NumberFrame(wire.KindCredit, uint32(wire.Cost(wire.MessageLen([]byte("meta"), spans)))),
		"close":          wire.Frame(wire.KindClose, nil),
		"offer":          offer.Encode(),
	} {
		if !bytes.Equal(got, golden[name]) {
			t.Errorf("%s is %x, want %x", name, got, golden[name])
		}
	}
}

func reads[T comparable](t *testing.T, parse func([]byte) (T, error), frame []byte, want T) {
	t.Helper()
	if got, err := parse(frame[5:]); err != nil || got != want {
		t.Errorf("%x reads as %+v (%v), want %+v", frame, got, err, want)
	}
}

func TestFramesAreReadAsRecorded(t *testing.T) {
	golden, later := testenv.GoldenWire(t), hello
	later.MaxVersion, later.Features = 9, 0x81
	reads(t, wire.ParseHello, golden["hello"], hello)
	reads(t, wire.ParseHello, golden["hello-later"], later)
	reads(t, wire.ParseSlab, golden["slab"], slab)
	reads(t, wire.ParseAck, golden["ack"], wire.Ack{Number: 2})
	reads(t, wire.ParseNumber, golden["drop"], 2)
	reads(t, wire.ParseReturn, golden["return-retired"], retired)
	testenv.Want(t, wire.ParseRefuse(golden["refuse"][5:]), fs.ErrPermission)
	message := golden["message"]
	if meta, got, err := wire.ParseMessage(message[5:len(message)-1], nil); err != nil || string(meta) != "meta" || !slices.Equal(got, spans) {
		t.Errorf("the message reads as %q, %v (%v)", meta, got, err)
	}
}

func FuzzOffer(f *testing.F) {
	f.Add(offer.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		data = append(data, make([]byte, inbox.OfferLen)...)[:inbox.OfferLen]
		if got, err := inbox.DecodeOffer([inbox.OfferLen]byte(data)); err == nil && (got.Size < 0 || !bytes.Equal(got.Encode()[8:], data[8:])) {
			t.Errorf("%x reads as %+v", data, got)
		}
	})
}
