package handoff

import (
	"unsafe"

	"github.com/handoff/handoff/internal/ledger"
)

// A Buffer is a reference to shared memory. It is a small value, and its copies
// share that one reference. The zero Buffer is empty and needs no Release.
type Buffer struct{ view ledger.View }

// recast saves a copy of every message's slice: a Buffer is exactly a View.
func recast[To, From Buffer | ledger.View](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

// Bytes returns the memory, which is valid until Release. Writing to a received
// Buffer is a fault. Bytes panics if b is released.
func (b Buffer) Bytes() []byte { return b.view.Bytes() }

// Slice returns the bytes from from up to to. The result shares b's reference,
// so releasing either releases both. Slice panics if the range is not within b.
func (b Buffer) Slice(from, to int) Buffer { return Buffer{b.view.Slice(from, to)} }

// Retain returns a further reference to the same bytes, to be released on its
// own. It panics if b is released.
func (b Buffer) Retain() Buffer {
	view := b.view.Retain()
	view.Trace()
	return Buffer{view}
}

// Release gives up the reference. It never waits for a peer, and works after
// Close. A second Release does nothing, even if the memory has been reused.
func (b Buffer) Release() { b.view.Release() }

// A Message is what one Send sent.
type Message struct {
	Meta    []byte // copied; the receiver's to keep
	Buffers []Buffer
}

// Release releases all of m's Buffers.
func (m Message) Release() {
	for i := range m.Buffers {
		m.Buffers[i].view.Release()
	}
}
