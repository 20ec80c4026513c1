package ledger

import (
	"fmt"
	"sync/atomic"
	"unsafe"
)

// A ref is one reference to a hold. Records are recycled, and the generation
// tells the views of an earlier use that they are released.
type ref struct {
	ledger     *Ledger // for life
	generation atomic.Uint64
	hold       *hold
	next       *ref // in the free list
}

// A View is a reference and the part of its hold that it shows. It is what a
// handoff.Buffer wraps. The zero View is empty and refers to nothing.
//
// It has four words, the most that the compiler keeps in registers.
type View struct {
	ref        *ref
	generation uint64
	data       unsafe.Pointer
	len        int
}

func (l *Ledger) newView(h *hold, data unsafe.Pointer, length int) View {
	r := l.freeRefs
	if r == nil {
		r = &ref{ledger: l}
	}
	l.freeRefs = r.next
	r.hold = h
	h.users++
	return View{r, r.generation.Load(), data, length}
}

func (v View) released() bool { return v.ref.generation.Load() != v.generation }

// Bytes returns the memory. It panics if v is released.
func (v View) Bytes() []byte {
	if v.ref == nil {
		return nil
	}
	if v.released() {
		panic("handoff: Bytes of a Buffer after its Release")
	}
	return unsafe.Slice((*byte)(v.data), v.len)
}

// Slice returns a narrower view with the same reference.
func (v View) Slice(from, to int) View {
	if from < 0 || to < from || to > v.len {
		panic(fmt.Sprintf("handoff: Slice(%d, %d) is out of range for a Buffer of %d bytes", from, to, v.len))
	}
	if v.len = to - from; v.len > 0 { // never point past the end
		v.data = unsafe.Add(v.data, from)
	}
	return v
}

// Retain returns the same view with a reference of its own. It panics if v is
// released.
func (v View) Retain() View {
	if v.ref == nil {
		return v
	}
	l := v.ref.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.released() {
		panic("handoff: Retain of a Buffer after its Release")
	}
	return l.newView(v.ref.hold, v.data, v.len)
}

// Release gives up v's reference, unless that has been done.
func (v View) Release() {
	r := v.ref
	if r == nil {
		return
	}
	l := r.ledger
	l.mu.Lock()
	if !v.released() {
		if r.generation.Add(1); l.traces != nil {
			delete(l.traces, r)
		}
		r.next, l.freeRefs = l.freeRefs, r
		l.letGo(r.hold)
	}
	l.unlock()
}
