package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/pool"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

type block = pool.Block[*slab]

// Alloc returns a view of size fresh bytes, waiting for room if need be.
func (l *Ledger) Alloc(ctx context.Context, size int) (View, error) {
	if err := ctx.Err(); err != nil {
		return View{}, err
	}
	if size < 0 {
		return View{}, fault.Invalid("the size is negative")
	}
	if size > l.budget {
		return View{}, fault.New(strategy.ErrNoSpace, "that is more than the whole budget of %s; raise max_memory", units.Size(l.budget))
	}
	l.mu.Lock()
	defer l.unlock()
	if l.closed {
		return View{}, ErrClosed
	}
	if size == 0 {
		return View{}, nil
	}
	need := min((size+pool.Align-1)&^(pool.Align-1), l.budget)
	b := l.pool.Take(need)
	if b == nil {
		var err error
		if b, err = l.findRoom(ctx, need); err != nil {
			return View{}, err
		}
	}
	s := b.Slab.Data
	s.idleTicks = 0
	h := l.newHold(s, b.Off, size)
	h.block, h.origin = b, h.tag
	l.stats.InUse += int64(size)
	return l.newView(h, s.at(b.Off), size), nil
}

// findRoom is Alloc's slow path. It unlocks mu while it creates or waits.
func (l *Ledger) findRoom(ctx context.Context, need int) (*block, error) {
	for waiting := false; !l.closed; {
		l.collectAll()
		if b := l.pool.Take(need); b != nil {
			return b, nil
		}
		// One new slab serves all who wait in its tier.
		if !l.growing[pool.Tier(need)] {
			if l.freeBudget(need) {
				return l.grow(ctx, need)
			}
			if b := l.pool.Squeeze(need); b != nil {
				return b, nil
			}
		}
		if !waiting {
			// From now on peers are asked to wake us, and that needs another look.
			waiting = true
			l.waiters++
			defer func() { l.waiters-- }()
		} else if err := l.awaitRoom(ctx); err != nil {
			return nil, fault.New(strategy.ErrNoSpace, "%w while the budget of %s was full (%s in use, %s on loan); release buffers or raise max_memory",
				err, units.Size(l.budget), units.Size(l.stats.InUse), units.Size(l.stats.Lent))
		}
	}
	return nil, ErrClosed
}

type soleUserKey struct{}

// SoleUser marks ctx as that of the only code which uses a Node. An Alloc then
// fails, rather than waiting for itself, if nothing is on loan and nothing has
// been released for a second.
func SoleUser(ctx context.Context) context.Context {
	return context.WithValue(ctx, soleUserKey{}, true)
}

var errSelfWait = errors.New("no release can come")

func (l *Ledger) awaitRoom(ctx context.Context) error {
	var hopeless <-chan time.Time
	if ctx.Value(soleUserKey{}) != nil {
		hopeless = time.After(time.Second)
	}
	nothingComing := l.stats.Lent == 0 && l.reserved == 0
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	changed := l.changed
	l.unlock()
	defer l.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-hopeless:
		if nothingComing {
			return errSelfWait
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Ledger) announceRoom() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

func (l *Ledger) unspent() int { return l.budget - int(l.stats.Slabs) - l.reserved }

func (l *Ledger) emptySlabs() (empty []*slab, size int) {
	for _, s := range l.slabs {
		if s.pooled != nil && s.pooled.Empty() {
			empty, size = append(empty, s), size+len(s.mem)
		}
	}
	return empty, size
}

// freeBudget evicts empty slabs until need bytes of the budget are unspent. If
// that cannot succeed it evicts none.
func (l *Ledger) freeBudget(need int) bool {
	if l.unspent() >= need {
		return true
	}
	empty, size := l.emptySlabs()
	if l.unspent()+size < need {
		return false
	}
	for i := 0; l.unspent() < need; i++ {
		l.evict(empty[i])
	}
	return true
}

// The memory of an evicted slab is free only once peers have dropped it too, so
// a creation that needs it is tried this often and this far apart.
const (
	dropRetries = 20
	dropPause   = 10 * time.Millisecond
)

// grow takes a block from a new slab. If the OS has less room than the budget,
// it makes do with a smaller slab, and gives up empty ones.
func (l *Ledger) grow(ctx context.Context, need int) (*block, error) {
	l.growing[pool.Tier(need)] = true
	defer func() {
		l.growing[pool.Tier(need)] = false
		l.announceRoom()
	}()
	blocks := min(l.pool.NextSlab(need, l.budget), l.unspent()) / need
	retries, pause := 0, time.Duration(0)
	for {
		seg, err := l.create(ctx, blocks*need, pause)
		if err == nil {
			var id wire.SlabID
			rand.Read(id[:])
			s := l.addSlab(id, seg)
			s.pooled = l.pool.Add(s, len(s.mem), need)
			l.stats.Slabs += int64(len(s.mem))
			l.summonJanitor() // the block may come from another slab after all
			return l.pool.Take(need), nil
		}
		if !errors.Is(err, strategy.ErrNoSpace) {
			return nil, err
		}
		if b := l.pool.Squeeze(need); b != nil {
			return b, nil
		}
		empty, _ := l.emptySlabs()
		for _, s := range empty {
			l.evict(s)
			retries = dropRetries
		}
		switch {
		case blocks > 1:
			blocks /= 2
		case retries > 0:
			retries, pause = retries-1, dropPause
		default:
			return nil, err
		}
	}
}

// create unlocks mu while it pauses and then creates a segment.
func (l *Ledger) create(ctx context.Context, size int, pause time.Duration) (strategy.Segment, error) {
	l.reserved += size
	l.unlock()
	time.Sleep(pause)
	seg, err := l.strategy.Create(ctx, size, strategy.ReadOnly)
	l.mu.Lock()
	l.reserved -= size
	if !l.closed {
		return seg, err
	}
	if err == nil {
		l.unwanted = append(l.unwanted, seg)
	}
	return nil, ErrClosed
}
