package spin

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/handoff/handoff/internal/futex"
)

// napLimit bounds how late a napping waiter notices anything but its event.
const napLimit = time.Millisecond

// napping counts this process's naps. Each ties up a thread, and for a while one
// of Go's processors, of which one is always left to the rest of the program.
var napping atomic.Int32

// Nap calls sleep, if that has lately paid, and reports whether it succeeded.
// sleep blocks its thread for at most limit.
func (s *Spinner) Nap(sleep func(limit time.Duration) bool) bool {
	if !futex.Supported {
		return false
	}
	ok := false
	if s.nap.due() {
		if int(napping.Add(1)) < runtime.GOMAXPROCS(0) {
			ok = sleep(napLimit)
		}
		napping.Add(-1)
	}
	if ok {
		s.nap.hit()
	} else {
		s.nap.miss()
	}
	return ok
}
