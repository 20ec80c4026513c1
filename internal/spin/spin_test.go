package spin

import (
	"runtime"
	"testing"
	"time"

	"github.com/handoff/handoff/internal/futex"
)

func needNaps(t *testing.T, processors int) {
	if !futex.Supported {
		t.Skip("naps need a futex")
	}
	before := runtime.GOMAXPROCS(processors)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestNapsLeaveOneProcessor(t *testing.T) {
	needNaps(t, 3)
	naps := 0
	var another func(time.Duration) bool
	another = func(time.Duration) bool {
		naps++
		return naps < 10 && new(Spinner).Nap(another)
	}
	if new(Spinner).Nap(another); naps != 2 {
		t.Errorf("%d naps at a time on 3 processors", naps)
	}
}

func TestNapsStopWhileTheyDoNotPay(t *testing.T) {
	needNaps(t, 2)
	var s Spinner
	taken := func(pays bool) (naps int) {
		for range 1000 {
			s.Nap(func(time.Duration) bool { naps++; return pays })
		}
		return naps
	}
	if vain, paying := taken(false), taken(true); vain > 30 || paying < 900 {
		t.Errorf("of 1,000 naps each, %d vain ones were taken, and then %d that paid", vain, paying)
	}
}

func TestOverrunsCostAnInstalmentAWait(t *testing.T) {
	const waits = 100_000
	var (
		d    debt
		lost time.Duration
	)
	for range waits {
		if d.repay() {
			d.add(time.Millisecond)
			lost += time.Millisecond
		}
	}
	if want := waits * instalment; lost < want || lost > want+2*smallDebt {
		t.Errorf("yields lost %v, want about %v", lost, want)
	}
}
