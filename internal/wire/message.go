package wire

import (
	"encoding/binary"
	"slices"
)

// The limits of a message and of the queue.
const (
	MaxMeta    = 64 << 10
	MaxBuffers = 4096
	MaxMessage = countLen + MaxBuffers*spanLen + MaxMeta

	// Window bounds the total Cost of the messages sent and not yet received.
	Window = 256 << 10

	// MessageSlot is the unit of Cost: one cache line.
	MessageSlot = 64

	// MaxLoans bounds the buffers on loan through one connection.
	MaxLoans = 1 << 22

	// MaxSlabs bounds the slabs announced, and not dropped, by one peer.
	MaxSlabs = 8192
)

const (
	countLen = 4
	spanLen  = 28
)

// A Span is a buffer as it travels. One with Len 0 is empty and on no loan.
type Span struct {
	Loan   uint32 // chosen by the sender, and named in the Return
	Slab   uint32 // the number under which the sender announced the slab
	Origin uint32 // the owner's tag for the buffer, kept by forwarders; only a hint
	Off    uint64
	Len    uint64
}

// MessageLen returns the length of an encoded message.
func MessageLen(meta []byte, spans []Span) int { return countLen + len(spans)*spanLen + len(meta) }

// Cost returns how much of the Window an encoded message takes up, in a ring or
// not.
func Cost(length int) int { return (8 + length + MessageSlot - 1) &^ (MessageSlot - 1) }

// AppendMessage appends an encoded message to dst.
func AppendMessage(dst, meta []byte, spans []Span) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(spans)))
	for i := range spans {
		s := &spans[i]
		dst = binary.LittleEndian.AppendUint32(dst, s.Loan)
		dst = binary.LittleEndian.AppendUint32(dst, s.Slab)
		dst = binary.LittleEndian.AppendUint32(dst, s.Origin)
		dst = binary.LittleEndian.AppendUint64(dst, s.Off)
		dst = binary.LittleEndian.AppendUint64(dst, s.Len)
	}
	return append(dst, meta...)
}

// ParseMessage returns the meta, which is part of data, and the spans, for which
// it reuses dst.
func ParseMessage(data []byte, dst []Span) (meta []byte, spans []Span, err error) {
	if len(data) < countLen {
		return nil, nil, Garbage("a message has only %d bytes", len(data))
	}
	count, data := binary.LittleEndian.Uint32(data), data[countLen:]
	if count > MaxBuffers || int(count)*spanLen > len(data) || len(data)-int(count)*spanLen > MaxMeta {
		return nil, nil, Garbage("a message of %d bytes claims %d buffers", countLen+len(data), count)
	}
	spans = slices.Grow(dst[:0], int(count))[:count]
	for i := range spans {
		s, raw := &spans[i], (*[spanLen]byte)(data)
		s.Loan = binary.LittleEndian.Uint32(raw[0:])
		s.Slab = binary.LittleEndian.Uint32(raw[4:])
		s.Origin = binary.LittleEndian.Uint32(raw[8:])
		s.Off = binary.LittleEndian.Uint64(raw[12:])
		s.Len = binary.LittleEndian.Uint64(raw[20:])
		data = data[spanLen:]
	}
	return data, spans, nil
}

// ReturnLen is the length of an encoded Return.
const ReturnLen = 4

const retiredBit = 1 << 31

// A Return ends a loan.
type Return struct {
	Loan uint32

	// Retired means that the buffer was forwarded to a process that may read it
	// for ever, so that its owner must not reuse it.
	Retired bool
}

// Encode returns r's bytes.
func (r Return) Encode() (data [ReturnLen]byte) {
	if r.Retired {
		r.Loan |= retiredBit
	}
	binary.LittleEndian.PutUint32(data[:], r.Loan)
	return data
}

// ParseReturn is the inverse of Encode.
func ParseReturn(data []byte) (Return, error) {
	if len(data) != ReturnLen {
		return Return{}, Garbage("a return has %d bytes", len(data))
	}
	bits := binary.LittleEndian.Uint32(data)
	return Return{bits &^ retiredBit, bits&retiredBit != 0}, nil
}
