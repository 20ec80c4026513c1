// Package ring passes records between two processes through shared memory,
// with no system call and no lock that a dead process could hold.
//
// A ring has one writer and one reader. It is an array of slots in the writer's
// segment, and a count of consumed slots in the reader's. A record starts on a
// slot with a header word, which is stored last and so publishes it:
//
//	bits 32-63  the number of slots written before it, modulo 2^32
//	bits  0-31  the length of the payload that follows, never 0
//
// The reader therefore polls the very cache line that brings it the record.
//
// The peer can write anything at any time. Each word is loaded once and then
// checked, and a payload is copied out before anyone parses it.
package ring

import (
	"errors"
	"math/bits"
	"slices"
	"sync/atomic"
)

const headerLen = 8

// The errors of a peer that breaks the rules.
var (
	ErrCursor = errors.New("the ring's read count is impossible")
	ErrLength = errors.New("a record in the ring is longer than allowed")
)

// slots is the geometry that both ends share. Sizes are powers of two.
type slots struct {
	data  []byte
	shift uint   // log2 of the slot size
	count uint64 // of slots
}

func newSlots(data []byte, slotSize int) slots {
	return slots{data, uint(bits.TrailingZeros(uint(slotSize))), uint64(len(data) / slotSize)}
}

func (s *slots) offset(position uint64) int { return int(position&(s.count-1)) << s.shift }

func (s *slots) span(length int) uint64 { return uint64(headerLen+length-1)>>s.shift + 1 }

// published reports whether header starts a record at position.
func published(header, position uint64) bool {
	return uint32(header>>32) == uint32(position) && uint32(header) != 0
}

// A Writer is the writing end of a ring. It is not safe for concurrent use.
type Writer struct {
	slots
	consumed *atomic.Uint64 // in the peer's segment
	known    uint64         // the last value of consumed, reloaded only when the ring seems full
	position uint64
	littered uint64 // before this position, a slot may start with old payload
}

// Fits reports whether there is room for a payload of length bytes.
func (w *Writer) Fits(length int) (bool, error) {
	end := w.position + w.span(length)
	if end-w.known <= w.count {
		return true, nil
	}
	consumed := w.consumed.Load()
	if consumed < w.known || consumed > w.position {
		return false, ErrCursor
	}
	w.known = consumed
	return end-w.known <= w.count, nil
}

// Write publishes a payload that Fits and is not empty.
func (w *Writer) Write(payload []byte) {
	start, next := w.offset(w.position), w.position+w.span(len(payload))
	// The reader looks at the next slot as soon as it has this record, and an
	// old payload there could pass for a header. The header of a record that is
	// still unread cannot, being a lap behind.
	if next < w.littered {
		if following := word(w.data, w.offset(next)); published(following.Load(), next) {
			following.Store(0)
		}
	}
	if next > w.position+1 {
		w.littered = next + w.count
	}
	if n := copy(w.data[start+headerLen:], payload); n < len(payload) {
		copy(w.data, payload[n:])
	}
	word(w.data, start).Store(w.position<<32 | uint64(len(payload)))
	w.position = next
}

// A Reader is the reading end of a ring. It is not safe for concurrent use.
type Reader struct {
	slots
	consumed  *atomic.Uint64 // in our own segment
	maxLength uint32
	position  uint64
	reported  uint64 // the value of consumed
	payload   []byte
}

// Watch waits for a record, for about a microsecond.
func (r *Reader) Watch() {
	header, position := word(r.data, r.offset(r.position)), r.position
	for range 2048 {
		if published(header.Load(), position) {
			return
		}
	}
}

// Read returns the next payload, or nil if there is none. The result is valid
// until the next Read.
func (r *Reader) Read() ([]byte, error) {
	start := r.offset(r.position)
	header := word(r.data, start).Load()
	if !published(header, r.position) {
		return nil, nil
	}
	if uint32(header) > r.maxLength {
		return nil, ErrLength
	}
	length := int(uint32(header))
	r.payload = slices.Grow(r.payload[:0], length)[:length]
	if n := copy(r.payload, r.data[start+headerLen:]); n < length {
		copy(r.payload[n:], r.data)
	}
	if r.position += r.span(length); r.position-r.reported >= reportEvery {
		r.Report()
	}
	return r.payload, nil
}

// reportEvery is how many slots a reader consumes before it must say so. That
// leaves room for the largest record, so no writer waits for an idle reader.
const reportEvery = 64

// Report tells the writer of all the room that there is.
func (r *Reader) Report() {
	r.reported = r.position
	r.consumed.Store(r.position)
}

// Capacity returns the most records that the ring can hold.
func (r *Reader) Capacity() int { return int(r.count) }
