package pool

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/handoff/handoff/internal/testenv"
)

func TestBlocksNeverOverlapAndMergeAgain(t *testing.T) {
	testenv.SeedRapid(200)
	rapid.Check(t, func(t *rapid.T) {
		var (
			p   Pool[int]
			out []*Block[int]
		)
		slab := p.Add(0, smallest, smallest)
		take := func(from func(int) *Block[int]) func(*rapid.T) {
			return func(t *rapid.T) {
				size := Align * rapid.IntRange(1, 200).Draw(t, "lines")
				b := from(size)
				if b == nil {
					return
				}
				if b.Len < size || b.Off%Align != 0 || b.Off+b.Len > smallest {
					t.Fatalf("%d bytes at %d, for a request of %d", b.Len, b.Off, size)
				}
				if slices.ContainsFunc(out, func(o *Block[int]) bool { return o.Off < b.Off+b.Len && b.Off < o.Off+o.Len }) {
					t.Fatalf("%d bytes at %d are taken twice", b.Len, b.Off)
				}
				out = append(out, b)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"take": take(p.Take), "squeeze": take(p.Squeeze),
			"give": func(t *rapid.T) {
				if len(out) > 0 {
					i := rapid.IntRange(0, len(out)-1).Draw(t, "which")
					p.Give(out[i])
					out = slices.Delete(out, i, i+1)
				}
			},
		})
		for _, b := range out {
			p.Give(b)
		}
		if !slab.Empty() || p.Take(smallest) == nil {
			t.Fatal("the slab is not whole again")
		}
	})
}

func TestSmallBlocksStayOutOfLargeSlabs(t *testing.T) {
	var p Pool[int]
	p.Add(0, 64<<20, 64<<20)
	if p.Take(Align) != nil {
		t.Error("a small block pins a huge slab")
	}
}

func TestSlabsGrowGeometrically(t *testing.T) {
	var p Pool[int]
	slabs := 0
	for range 100_000 {
		if p.Take(4096) == nil {
			p.Add(0, p.NextSlab(4096, 1<<40), 4096)
			p.Take(4096)
			slabs++
		}
	}
	if first := new(Pool[int]).NextSlab(4096, 1<<40); slabs > 25 || first > 1<<20 {
		t.Errorf("400 MB took %d slabs, the first of %d bytes", slabs, first)
	}
}
