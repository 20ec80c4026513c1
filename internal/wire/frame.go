// Package wire encodes what two Nodes say to each other. docs/protocol.md is
// its specification, and every later version must still speak this one.
package wire

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/handoff/handoff/internal/fault"
)

// Preamble is the first thing that each end writes.
const Preamble = "handoff\n"

// A Kind is the type of a frame.
type Kind uint8

// The kinds of frame.
const (
	KindHello Kind = 1 + iota
	KindRefuse
	KindRing
	KindAck
	KindSlab
	KindDrop
	KindWake
	KindMessage
	KindReturn
	KindCredit
	KindClose
)

// The last byte of a message frame is its verdict. A Send that is cancelled
// with its frame half written finishes it with Discard.
const (
	Discard byte = iota
	Deliver
)

const (
	frameHeaderLen = 5
	maxControl     = 4096 // the longest body of any frame but a message
)

// Garbage is the error for a peer that breaks the protocol.
func Garbage(format string, args ...any) error {
	return fault.Invalid("the peer broke the protocol: "+format, args...)
}

// Frame returns a frame with the given body.
func Frame(kind Kind, body []byte) []byte {
	return append(appendHeader(make([]byte, 0, frameHeaderLen+len(body)), kind, len(body)), body...)
}

// MessageFrame returns the frame for a message, with the verdict Deliver.
func MessageFrame(meta []byte, spans []Span) []byte {
	length := MessageLen(meta, spans) + 1
	frame := appendHeader(make([]byte, 0, frameHeaderLen+length), KindMessage, length)
	return append(AppendMessage(frame, meta, spans), Deliver)
}

func appendHeader(dst []byte, kind Kind, length int) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(length)), byte(kind))
}

// A Reader reads frames from a stream. Its errors are the stream's own, or
// Garbage.
type Reader struct {
	stream  *bufio.Reader
	started bool
	body    []byte
}

// NewReader returns a Reader for a stream from its start.
func NewReader(stream io.Reader) *Reader { return &Reader{stream: bufio.NewReader(stream)} }

// Next returns the next frame. The body is valid until the next call.
func (r *Reader) Next() (Kind, []byte, error) {
	if err := r.skipPreamble(); err != nil {
		return 0, nil, err
	}
	header, err := r.read(frameHeaderLen)
	if err != nil {
		return 0, nil, err
	}
	kind, length := Kind(header[4]), binary.LittleEndian.Uint32(header)
	if kind < KindHello || kind > KindClose || length > MaxMessage+1 || length > maxControl && kind != KindMessage {
		return 0, nil, Garbage("a frame of kind %d claims %d bytes", kind, length)
	}
	body, err := r.read(int(length))
	return kind, body, err
}

func (r *Reader) read(n int) ([]byte, error) {
	r.body = slices.Grow(r.body[:0], n)[:n]
	_, err := io.ReadFull(r.stream, r.body)
	return r.body, err
}

// skipPreamble fails at the first wrong byte, without waiting for more.
func (r *Reader) skipPreamble() error {
	if r.started {
		return nil
	}
	for n := 1; n <= len(Preamble); n++ {
		got, err := r.stream.Peek(n)
		if err != nil {
			return err
		}
		if string(got) != Preamble[:n] {
			got, _ = r.stream.Peek(r.stream.Buffered())
			return Garbage("it is not a handoff Node, or something else writes to the stream: it began with %.60q", got)
		}
	}
	r.started = true
	_, err := r.stream.Discard(len(Preamble))
	return err
}
