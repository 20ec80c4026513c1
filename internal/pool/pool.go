// Package pool carves blocks out of slabs. It does the arithmetic only, touches
// no memory, and is not safe for concurrent use.
//
// Sizes fall into tiers, each with slabs of its own, so that a small block does
// not pin a huge slab. Within a tier, free blocks merge with their neighbours
// and wait in bins by size, the most recently freed first, since that is the
// one still in cache. Taking and giving back cost the same however many blocks
// are out.
package pool

import "math/bits"

// Align divides the offset of every block.
const Align = 64

const (
	smallest    = 64 << 10 // the top of the first tier; each further one is four times wider
	firstSlab   = 1 << 20
	ampleSlab   = 32 << 20 // no tier's slabs stop growing below this
	ampleBlocks = 64       // nor before they hold this many blocks

	// Tiers is the number of tiers.
	Tiers = 25
)

// Tier returns the tier of a positive size.
func Tier(size int) int { return (bits.Len(uint(size-1)/smallest) + 1) / 2 }

// A Slab is a range from which blocks are carved. T is the caller's data.
type Slab[T any] struct {
	Data      T
	size      int
	tier      *tier[T]  // nil once removed
	first     *Block[T] // the same for life: splits and merges keep the lower block
	blocksOut int
}

// Empty reports whether no block of s is taken.
func (s *Slab[T]) Empty() bool { return s.blocksOut == 0 }

// A Block is a part of a slab.
type Block[T any] struct {
	Slab     *Slab[T]
	Off, Len int

	free          bool
	before, after *Block[T] // neighbours in the slab
	prev, next    *Block[T] // neighbours in the bin
}

// A Pool is a set of slabs. The zero value is empty.
type Pool[T any] struct {
	tiers [Tiers]tier[T]
	spare *Block[T] // records for reuse, linked by next
}

type tier[T any] struct {
	size   int           // of all its slabs
	filled uint64        // which bins have blocks
	bins   [64]*Block[T] // bin i has the free blocks whose length has i bits
}

// NextSlab returns how large a new slab for blocks of size should be. Slabs
// grow geometrically, so many blocks need few mappings, but one that is shared
// stays within an eighth of the budget, so that it cannot pin much of it.
func (p *Pool[T]) NextSlab(size, budget int) int {
	want := min(max(firstSlab, p.tiers[Tier(size)].size/2), budget/8)
	return size * max(1, min(want/size, max(ampleSlab/size, ampleBlocks)))
}

// Add adds a slab of length bytes to the tier of blockSize.
func (p *Pool[T]) Add(data T, length, blockSize int) *Slab[T] {
	s := &Slab[T]{Data: data, size: length, tier: &p.tiers[Tier(blockSize)]}
	s.first = &Block[T]{Slab: s, Len: length}
	s.tier.size += length
	s.tier.push(s.first)
	return s
}

// Remove takes s out of use. Its blocks may still be given back.
func (p *Pool[T]) Remove(s *Slab[T]) {
	for b := s.first; b != nil; b = b.after {
		if b.free {
			s.tier.pop(b)
		}
	}
	s.tier.size -= s.size
	s.tier = nil
}

// Take returns a block of size bytes from that size's tier, or nil. The size
// must be a multiple of Align, unless no slab is larger.
func (p *Pool[T]) Take(size int) *Block[T] {
	t := &p.tiers[Tier(size)]
	b := t.find(size)
	if b == nil {
		return nil
	}
	t.pop(b)
	if b.Len > size {
		t.push(p.split(b, size))
	}
	b.Slab.blocksOut++
	return b
}

// Has reports whether Take is sure to succeed at once.
func (p *Pool[T]) Has(size int) bool {
	t, bin := &p.tiers[Tier(size)], bits.Len(uint(size))
	return t.filled>>(bin+1) != 0 || t.bins[bin] != nil && t.bins[bin].Len >= size
}

// Squeeze is the last resort when Take has failed and no slab can be added: it
// takes from any tier. It uses the far end of a gap, to be least in the way.
func (p *Pool[T]) Squeeze(size int) *Block[T] {
	for i := range p.tiers {
		t := &p.tiers[i]
		b := t.find(size)
		if b == nil {
			continue
		}
		t.pop(b)
		if gap := (b.Len - size) &^ (Align - 1); gap > 0 {
			lower := b
			b = p.split(lower, gap)
			t.push(lower)
		}
		b.Slab.blocksOut++
		return b
	}
	return nil
}

// Give returns a taken block.
func (p *Pool[T]) Give(b *Block[T]) {
	b.Slab.blocksOut--
	t := b.Slab.tier
	if t == nil {
		return
	}
	if b.after != nil && b.after.free {
		t.pop(b.after)
		p.absorbNext(b)
	}
	if b.before != nil && b.before.free {
		b = b.before
		t.pop(b)
		p.absorbNext(b)
	}
	t.push(b)
}

// split cuts b down to size, and returns the rest.
func (p *Pool[T]) split(b *Block[T], size int) *Block[T] {
	rest := p.spare
	if rest == nil {
		rest = new(Block[T])
	}
	p.spare = rest.next
	rest.Slab, rest.Off, rest.Len = b.Slab, b.Off+size, b.Len-size
	rest.before, rest.after = b, b.after
	if b.after != nil {
		b.after.before = rest
	}
	b.Len, b.after = size, rest
	return rest
}

func (p *Pool[T]) absorbNext(b *Block[T]) {
	gone := b.after
	b.Len, b.after = b.Len+gone.Len, gone.after
	if b.after != nil {
		b.after.before = b
	}
	*gone = Block[T]{next: p.spare}
	p.spare = gone
}

// find returns a free block of at least size bytes. It searches a bin only when
// nothing is certain to fit.
func (t *tier[T]) find(size int) *Block[T] {
	bin := bits.Len(uint(size))
	b := t.bins[bin]
	if b != nil && b.Len >= size {
		return b
	}
	if larger := t.filled >> (bin + 1); larger != 0 {
		return t.bins[bin+1+bits.TrailingZeros64(larger)]
	}
	for b != nil && b.Len < size {
		b = b.next
	}
	return b
}

func (t *tier[T]) push(b *Block[T]) {
	bin := bits.Len(uint(b.Len))
	b.free, b.prev, b.next = true, nil, t.bins[bin]
	if b.next != nil {
		b.next.prev = b
	}
	t.bins[bin] = b
	t.filled |= 1 << bin
}

func (t *tier[T]) pop(b *Block[T]) {
	b.free = false
	if b.next != nil {
		b.next.prev = b.prev
	}
	if b.prev != nil {
		b.prev.next = b.next
		return
	}
	bin := bits.Len(uint(b.Len))
	if t.bins[bin] = b.next; b.next == nil {
		t.filled &^= 1 << bin
	}
}
