package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/handoff/handoff/internal/units"
)

// A statusLine is one line of stderr that is rewritten in place. It shows only
// on a terminal.
type statusLine struct {
	mu    sync.Mutex
	width int // of the text that is showing
}

func (s *statusLine) set(format string, args ...any) {
	columns, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil {
		return
	}
	text := fmt.Sprintf(format, args...)
	if columns > 1 {
		text = fmt.Sprintf("%.*s", columns-1, text) // a line that wraps cannot be rewritten
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(os.Stderr, "\r%-*s\r%s", s.width, "", text)
	s.width = len(text)
}

// keep moves on to the next line.
func (s *statusLine) keep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.width > 0 {
		fmt.Fprintln(os.Stderr)
	}
	s.width = 0
}

// A meter shows how far a transfer has come.
type meter struct {
	line statusLine
	size int64 // 0 if unknown

	mu           sync.Mutex
	done         int64
	start, drawn time.Time
}

func newMeter(size int64) *meter { return &meter{size: size, start: time.Now()} }

func (m *meter) show(done int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.done = done; time.Since(m.drawn) > 100*time.Millisecond {
		m.draw()
	}
}

func (m *meter) finish() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.draw()
	m.line.keep()
}

func (m *meter) draw() {
	m.drawn = time.Now()
	text := units.Size(m.done)
	if m.size > 0 {
		text += fmt.Sprintf(" of %s (%d%%)", units.Size(m.size), 100*m.done/m.size)
	}
	seconds := max(m.drawn.Sub(m.start), time.Millisecond).Seconds()
	m.line.set("%s, %s/s", text, units.Size(int64(float64(m.done)/seconds)))
}
