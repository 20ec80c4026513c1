package wire

import (
	"encoding/binary"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/strategy"
)

// Version is the only version of the protocol so far.
const Version = 1

// Features are optional abilities. A connection has those that both ends offer.
type Features uint32

// Rings means that messages and returns go through shared memory.
const Rings Features = 1 << 0

// A Hello opens a connection. Its layout is the same in every version, and
// bytes after it are ignored, so that later versions can add to it.
type Hello struct {
	MinVersion, MaxVersion uint16
	Features               Features
	Strategy               string
	Address                strategy.Address
}

// Frame encodes h.
func (h Hello) Frame() []byte {
	body := binary.LittleEndian.AppendUint16(nil, h.MinVersion)
	body = binary.LittleEndian.AppendUint16(body, h.MaxVersion)
	body = binary.LittleEndian.AppendUint32(body, uint32(h.Features))
	for _, text := range []string{h.Strategy, string(h.Address)} {
		body = append(binary.LittleEndian.AppendUint16(body, uint16(len(text))), text...)
	}
	return Frame(KindHello, body)
}

// ParseHello decodes the body of a hello frame.
func ParseHello(body []byte) (Hello, error) {
	f := fields{rest: body}
	h := Hello{MinVersion: f.uint16(), MaxVersion: f.uint16(), Features: Features(f.uint32())}
	h.Strategy = string(f.next(int(f.uint16())))
	h.Address = strategy.Address(f.next(int(f.uint16())))
	return h, f.check("hello")
}

// RefuseFrame tells the peer why the connection is ending.
func RefuseFrame(reason error) []byte { return Frame(KindRefuse, appendOutcome(nil, reason)) }

// ParseRefuse returns the reason in the body of a refuse frame. It is never nil.
func ParseRefuse(body []byte) error {
	f := fields{rest: body}
	if reason := f.outcome(); reason != nil {
		return reason
	}
	return Garbage("a refusal gives no reason")
}

// A SlabID identifies a slab in every process that it reaches.
type SlabID [16]byte

// A Slab announces a slab that the sender has exported to the receiver.
type Slab struct {
	Number uint32 // what the sender will call it on this connection; never 0
	ID     SlabID
	Handle strategy.Handle
}

// Frame encodes s.
func (s Slab) Frame() []byte {
	return Frame(KindSlab, append(append(binary.LittleEndian.AppendUint32(nil, s.Number), s.ID[:]...), s.Handle...))
}

// ParseSlab decodes the body of a slab frame.
func ParseSlab(body []byte) (Slab, error) {
	f := fields{rest: body}
	s := Slab{Number: f.uint32(), ID: SlabID(f.next(len(SlabID{})))}
	s.Handle = strategy.Handle(f.rest)
	return s, f.check("slab")
}

// An Ack answers a Slab, or with Number 0 a ring frame.
type Ack struct {
	Number  uint32
	Failure error // nil if the receiver has mapped the segment
}

// Frame encodes a.
func (a Ack) Frame() []byte {
	return Frame(KindAck, appendOutcome(binary.LittleEndian.AppendUint32(nil, a.Number), a.Failure))
}

// ParseAck decodes the body of an ack frame.
func ParseAck(body []byte) (Ack, error) {
	f := fields{rest: body}
	a := Ack{f.uint32(), f.outcome()}
	return a, f.check("ack")
}

// NumberFrame returns a drop or credit frame, whose body is one number.
func NumberFrame(kind Kind, n uint32) []byte {
	return Frame(kind, binary.LittleEndian.AppendUint32(nil, n))
}

// ParseNumber decodes the body of a NumberFrame.
func ParseNumber(body []byte) (uint32, error) {
	f := fields{rest: body}
	n := f.uint32()
	return n, f.check("drop or credit")
}

func appendOutcome(dst []byte, err error) []byte {
	status, text := fault.Encode(err)
	return append(append(dst, byte(status)), text...)
}

// fields reads a body in order. Past the end it yields zeros, until check.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) next(n int) []byte {
	if n > len(f.rest) {
		f.rest, f.short = nil, true
		return make([]byte, n)
	}
	field := f.rest[:n]
	f.rest = f.rest[n:]
	return field
}

func (f *fields) uint16() uint16 { return binary.LittleEndian.Uint16(f.next(2)) }
func (f *fields) uint32() uint32 { return binary.LittleEndian.Uint32(f.next(4)) }

func (f *fields) outcome() error {
	status := fault.Status(f.next(1)[0])
	return fault.Decode(status, string(f.rest))
}

func (f *fields) check(frame string) error {
	if f.short {
		return Garbage("a %s frame is cut short", frame)
	}
	return nil
}
