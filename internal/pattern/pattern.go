// Package pattern fills memory with bytes that depend on a seed and on their
// position, so that another process can tell whether any has changed.
package pattern

import (
	"encoding/binary"
	"fmt"
	"iter"
	"runtime/debug"
)

// Above denseLimit bytes, only the start of each stride and the end are used.
const (
	denseLimit = 64 << 20
	stride     = 1 << 20
	sample     = 64
)

// Fill writes the pattern for seed. A memory fault is an error.
func Fill(data []byte, seed uint64) error {
	return Guard(func() error {
		for at, part := range parts(data) {
			for ; len(part) >= 8; at, part = at+8, part[8:] {
				binary.LittleEndian.PutUint64(part, word(seed, at))
			}
			for i := range part {
				part[i] = byte(word(seed, at) >> (8 * i))
			}
		}
		return nil
	})
}

// Check reports the first byte that is not what Fill wrote, or a memory fault.
func Check(data []byte, seed uint64) error {
	return Guard(func() error {
		for at, part := range parts(data) {
			for len(part) >= 8 && binary.LittleEndian.Uint64(part) == word(seed, at) {
				at, part = at+8, part[8:]
			}
			for i, got := range part {
				if want := byte(word(seed, at) >> (8 * i)); got != want {
					return fmt.Errorf("byte %d of %d is %#02x instead of %#02x", at+i, len(data), got, want)
				}
			}
		}
		return nil
	})
}

// A Fault is an access to memory that the OS refused.
type Fault struct{ Addr uintptr }

func (f Fault) Error() string { return fmt.Sprintf("memory fault at %#x", f.Addr) }

// Guard calls touch, and turns a memory fault in it into a Fault.
func Guard(touch func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = Fault{r.Addr()}
		default:
			panic(r)
		}
	}()
	growStack(0)
	return touch()
}

// growStack leaves room below the caller. Windows puts the state of the CPU
// there at a fault, and with wide vector registers Wine needs more than Go keeps
// free for that.
//
//go:noinline
func growStack(i int) byte {
	var room [32 << 10]byte
	return room[i]
}

func word(seed uint64, at int) uint64 {
	x := (seed*0x9e3779b97f4a7c15 + uint64(at) + 1) * 0xbf58476d1ce4e5b9
	return x ^ x>>29
}

// parts yields the ranges in use with their offsets, which are multiples of 8.
func parts(data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		last := 0
		if len(data) > denseLimit {
			last = (len(data) - sample) &^ 7
			for at := 0; at < last; at += stride {
				if !yield(at, data[at:at+sample]) {
					return
				}
			}
		}
		yield(last, data[last:])
	}
}
