package loader

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/handoff/handoff/internal/fault"
)

// Batches makes the tasks for a dataset whose items are numbered from 0. The
// same values give the same tasks on every machine and in every release.
type Batches struct {
	Items int // in the whole dataset
	Size  int // items in a batch

	// Shuffle gives each epoch an order of its own, which Seed decides.
	Shuffle bool
	Seed    uint64

	// DropLast leaves out a last batch that is not full. All shards then have
	// equally many batches.
	DropLast bool

	// Shard, from 0, is which of Shards parts of each epoch to take. The parts
	// do not overlap. The default is the whole.
	Shard, Shards int
}

func (b Batches) valid() bool {
	return b.Items >= 0 && b.Size > 0 && b.Shard >= 0 && b.Shards >= 0 && b.Shard < max(b.Shards, 1)
}

// share returns how many items this shard has in an epoch.
func (b Batches) share() int {
	shards := max(b.Shards, 1)
	n := b.Items / shards
	if b.DropLast {
		return n - n%b.Size
	} else if b.Shard < b.Items%shards {
		n++
	}
	return n
}

// Len returns the number of batches in an epoch, or 0 if b is not valid.
func (b Batches) Len() int {
	if !b.valid() || b.share() == 0 {
		return 0
	}
	return (b.share()-1)/b.Size + 1
}

// Tasks returns the tasks of an epoch, without the first skip. A run that has
// done n batches resumes with skip = n. [Task.Items] reads such a task.
func (b Batches) Tasks(epoch, skip int) (iter.Seq[[]byte], error) {
	if !b.valid() || skip < 0 {
		return nil, fault.Invalid("loader: batches %+v, skipping %d: Size must be positive, Shard below Shards, and nothing negative", b, skip)
	}
	return func(yield func([]byte) bool) {
		var order []int
		if b.Shuffle {
			order = permutation(b.Items, rand.NewPCG(b.Seed, uint64(epoch)))
		}
		for batch := skip; batch < b.Len(); batch++ {
			first := batch * b.Size
			var task []byte
			for i := range min(b.Size, b.share()-first) {
				item := (first+i)*max(b.Shards, 1) + b.Shard
				if b.Shuffle {
					item = order[item]
				}
				task = binary.LittleEndian.AppendUint64(task, uint64(item))
			}
			if !yield(task) {
				return
			}
		}
	}, nil
}

// permutation is not rand.Perm, whose results may change between versions of Go.
func permutation(n int, random *rand.PCG) []int {
	order := make([]int, n)
	for i := range order {
		j, _ := bits.Mul64(random.Uint64(), uint64(i+1))
		order[i], order[j] = order[j], i
	}
	return order
}

// Items returns the numbers of the items in a task that [Batches] made. They are
// little-endian 64-bit integers.
func (t Task) Items() []int {
	items := make([]int, len(t.Data)/8)
	for i := range items {
		items[i] = int(binary.LittleEndian.Uint64(t.Data[8*i:]))
	}
	return items
}
