package loader_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/loader"
)

func batchesOf(b loader.Batches, epoch, skip int) [][]int {
	all := [][]int{}
	tasks, _ := b.Tasks(epoch, skip)
	for data := range tasks {
		all = append(all, loader.Task{Data: data}.Items())
	}
	return all
}

// Saved runs depend on this order, so it must never change.
func ExampleBatches() {
	batches := loader.Batches{Items: 7, Size: 3, Shuffle: true, Seed: 1}
	for epoch := range 2 {
		tasks, _ := batches.Tasks(epoch, 0)
		for data := range tasks {
			fmt.Print(loader.Task{Data: data}.Items())
		}
		fmt.Println()
	}
	// Output:
	// [3 0 2][5 1 6][4]
	// [1 4 2][3 0 6][5]
}

func TestShardsPartitionAnEpochAndResume(t *testing.T) {
	testenv.SeedRapid(300)
	rapid.Check(t, func(t *rapid.T) {
		b := loader.Batches{
			Items: rapid.IntRange(0, 60).Draw(t, "items"), Size: rapid.IntRange(1, 9).Draw(t, "size"), Shards: rapid.IntRange(1, 5).Draw(t, "shards"),
			Shuffle: rapid.Bool().Draw(t, "shuffle"), DropLast: rapid.Bool().Draw(t, "drop"), Seed: rapid.Uint64().Draw(t, "seed"),
		}
		var items []int
		for b.Shard = range b.Shards {
			whole, skip := batchesOf(b, 3, 0), rapid.IntRange(0, 10).Draw(t, "skip")
			if rest := batchesOf(b, 3, skip); len(whole) != b.Len() || !reflect.DeepEqual(rest, whole[min(skip, len(whole)):]) {
				t.Fatalf("Len is %d, the epoch %v, and the rest %v", b.Len(), whole, rest)
			}
			items = append(items, slices.Concat(whole...)...)
		}
		want := b.Items
		if b.DropLast {
			want -= want % (b.Size * b.Shards)
		}
		if slices.Sort(items); len(items) != want || len(slices.Compact(slices.Clone(items))) != want || want > 0 && items[want-1] >= b.Items {
			t.Fatalf("the items are %v, want %d different ones", items, want)
		}
	})
	for _, b := range []loader.Batches{{Items: 1}, {Items: -1, Size: 1}, {Size: 1, Shard: 2, Shards: 2}} {
		_, err := b.Tasks(0, 0)
		testenv.Want(t, err, handoff.ErrInvalid)
	}
}
