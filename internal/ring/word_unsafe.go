package ring

import (
	"sync/atomic"
	"unsafe"
)

// word returns the 8 bytes at offset, which must be aligned, as an atomic.
func word(mem []byte, offset int) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer((*[8]byte)(mem[offset:])))
}
