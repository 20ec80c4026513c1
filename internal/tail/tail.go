// Package tail keeps enough of a process's output to explain its end.
package tail

import (
	"strings"
	"sync"
)

// Both ends are kept: a Go crash gives its reason first, and a log last.
const keep = 2048

// A Buffer is a writer that keeps the start and the end of what it is given.
// It is safe for concurrent use.
type Buffer struct {
	mu         sync.Mutex
	start, end []byte
	cut        bool
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(data), keep-len(b.start))
	b.start, b.end = append(b.start, data[:n]...), append(b.end, data[n:]...)
	if extra := len(b.end) - keep; extra > 0 {
		b.end, b.cut = append(b.end[:0], b.end[extra:]...), true
	}
	return len(data), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	gap := ""
	if b.cut {
		gap = "\n[...]\n"
	}
	return strings.ToValidUTF8(string(b.start)+gap+string(b.end), "")
}
