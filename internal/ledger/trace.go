package ledger

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/handoff/handoff/internal/units"
)

// A trace is where a reference was got.
type trace struct {
	stack [24]uintptr
	bytes int
}

// StartTracing has Trace record stacks. It must precede any other use of l.
func (l *Ledger) StartTracing() { l.traces = make(map[*ref]trace) }

// Trace records the caller's stack as the origin of v, if its ledger is tracing.
func (v View) Trace() {
	if v.ref != nil && v.ref.ledger.traces != nil {
		v.record()
	}
}

func (v View) record() {
	t := trace{bytes: v.len}
	runtime.Callers(3, t.stack[:])
	l := v.ref.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traces[v.ref] = t
}

// Unreleased describes the traced references that are still held, those with
// the most bytes first. It returns "" if there are none.
func (l *Ledger) Unreleased() string {
	type sum struct{ buffers, bytes int }
	sums := make(map[[24]uintptr]sum)
	l.mu.Lock()
	for _, t := range l.traces {
		sums[t.stack] = sum{sums[t.stack].buffers + 1, sums[t.stack].bytes + t.bytes}
	}
	l.mu.Unlock()
	var text strings.Builder
	for _, stack := range slices.SortedFunc(maps.Keys(sums), func(a, b [24]uintptr) int { return sums[b].bytes - sums[a].bytes }) {
		fmt.Fprintf(&text, "%d, of %s in all, from:\n", sums[stack].buffers, units.Size(sums[stack].bytes))
		frames := runtime.CallersFrames(slices.DeleteFunc(slices.Clone(stack[:]), func(pc uintptr) bool { return pc == 0 }))
		for more := true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			fmt.Fprintf(&text, "\t%s\n\t\t%s:%d\n", frame.Function, frame.File, frame.Line)
		}
	}
	return text.String()
}
