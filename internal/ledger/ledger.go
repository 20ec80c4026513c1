// Package ledger knows who holds which bytes of a Node's shared memory.
//
// Ownership has three levels:
//
//   - A slab is a mapped segment: ours, or one that a peer announced.
//   - A hold is a range of a slab that must not change: a block that we
//     allocated, or a buffer that we borrowed. It keeps its slab mapped.
//   - A hold lasts while any ref (behind a user's Buffer) or loan (to a peer)
//     names it. Then the block is free, or the borrowed buffer goes back.
//
// When a connection ends, nobody can tell whether the peer still reads what it
// has on loan. Such a hold is retired: its owner takes the whole slab out of
// use and out of the budget, and the kernel frees it with the last mapping.
//
// One mutex guards it all. Nothing blocks, maps or unmaps while it is held.
package ledger

import (
	"math"
	"sync"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/pool"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// ErrClosed is the error of a closed Ledger, and so of a closed Node.
var ErrClosed = fault.New(strategy.ErrClosed, "the Node is closed")

// A Ledger is the state of one Node.
type Ledger struct {
	strategy strategy.Strategy
	budget   int

	mu       sync.Mutex
	closed   bool
	slabs    map[wire.SlabID]*slab
	accounts map[*Account]struct{}
	unwanted []strategy.Segment // for unlock to release

	pool     pool.Pool[*slab]
	growing  [pool.Tiers]bool
	reserved int           // of the budget, for slabs being created
	waiters  int           // Allocs that are short of room
	changed  chan struct{} // if not nil, closed when there may be room

	holds     []*hold // every record, by tag - 1
	freeHolds *hold
	freeRefs  *ref
	traces    map[*ref]trace // nil unless tracing, for life

	stats   Stats
	janitor janitor
}

// Stats counts bytes. Package handoff documents the fields.
type Stats struct{ Slabs, InUse, Lent, Borrowed, Retired int64 }

// New returns a ledger whose slabs come from s and add up to at most budget.
func New(s strategy.Strategy, budget int64) *Ledger {
	l := &Ledger{
		strategy: s,
		budget:   int(min(budget, math.MaxInt-pool.Align)),
		slabs:    make(map[wire.SlabID]*slab),
		accounts: make(map[*Account]struct{}),
	}
	l.startJanitor()
	return l
}

// unlock unlocks mu, and then does the slow work that was put off.
func (l *Ledger) unlock() {
	if l.unwanted == nil {
		l.mu.Unlock()
		return
	}
	unwanted := l.unwanted
	l.unwanted = nil
	l.mu.Unlock()
	for _, seg := range unwanted {
		_ = l.strategy.Release(seg) // nobody could act on a failure to unmap
	}
}

// Stats returns the counts, after taking in the returns that have arrived.
func (l *Ledger) Stats() Stats {
	l.mu.Lock()
	defer l.unlock()
	l.collectAll()
	return l.stats
}

// Close fails all Allocs, and releases each slab as soon as nothing holds it.
// It must be called once.
func (l *Ledger) Close() {
	l.stopJanitor()
	l.mu.Lock()
	defer l.unlock()
	l.closed = true
	for _, s := range l.slabs {
		if s.pooled != nil {
			l.evict(s)
		}
	}
	l.announceRoom()
}
