package ledger

import "time"

const (
	tick      = time.Second
	idleTicks = 10 // a slab that stays empty for this many is released
)

// The janitor does what must happen even if nobody calls the Node: it takes in
// returns, and releases idle slabs. It ticks only while there is such work, so
// an idle Node uses no CPU and the fast path reads no clock.
type janitor struct {
	awake      bool // guarded by the ledger's mu
	summons    chan struct{}
	quit, done chan struct{}
}

func (l *Ledger) startJanitor() {
	j := &l.janitor
	j.summons, j.quit, j.done = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(j.done)
		for ticks := (<-chan time.Time)(nil); ; {
			select {
			case <-j.quit:
				return
			case <-j.summons:
				ticks = time.After(tick)
			case <-ticks:
				l.tidy()
			}
		}
	}()
}

func (l *Ledger) stopJanitor() {
	close(l.janitor.quit)
	<-l.janitor.done
}

// summonJanitor arranges for one tick.
func (l *Ledger) summonJanitor() {
	if !l.janitor.awake {
		l.janitor.awake = true
		l.janitor.summons <- struct{}{} // never blocks: the last one was taken before awake was cleared
	}
}

func (l *Ledger) tidy() {
	l.mu.Lock()
	defer l.unlock()
	l.janitor.awake = false
	for a := range l.accounts {
		a.await() // a loan that is still out summons us when it comes back
		a.collect()
	}
	empty, _ := l.emptySlabs()
	for _, s := range empty {
		if s.idleTicks++; s.idleTicks > idleTicks {
			l.evict(s)
		} else {
			l.summonJanitor()
		}
	}
}
