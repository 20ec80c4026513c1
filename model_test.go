package handoff_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/testenv"
)

// A world is three Nodes in a ring, with a model of what each holds.
type world struct {
	rig
	nodes [3]*handoff.Node
	wires [3]wireModel // wires[i] leads from node i to the next
	held  []holding
	seed  uint64
}

type wireModel struct {
	out, in *handoff.Conn
	queue   [][]byte // what Recv must show
}

type holding struct {
	node    int
	buffer  handoff.Buffer
	content []byte
}

func TestHeldBuffersNeverChange(t *testing.T) {
	testenv.SeedRapid(25)
	eachMode(t, func(r rig) {
		r.cfg.MaxMemory = 3 << 20
		rapid.Check(r.T, func(t *rapid.T) {
			w := &world{rig: r}
			for i := range w.nodes {
				w.nodes[i] = r.node()
				defer w.nodes[i].Close()
			}
			for i := range w.wires {
				w.rewire(i)
			}
			defer w.releaseAll()
			t.Repeat(map[string]func(*rapid.T){
				"alloc": w.alloc, "alloc again": w.alloc, "send": w.send, "send again": w.send, "recv": w.recv, "recv again": w.recv,
				"retain": w.retain, "release": w.release, "release again": w.release, "disconnect": w.disconnect, "": w.verify,
			})
			w.windDown(t)
		})
	})
}

func (w *world) rewire(i int) {
	out, in := w.connect(w.nodes[i], w.nodes[(i+1)%len(w.nodes)])
	w.wires[i] = wireModel{out: out, in: in}
}

func (w *world) pick(t *rapid.T) int {
	if len(w.held) == 0 {
		t.Skip("nothing is held")
	}
	return rapid.IntRange(0, len(w.held)-1).Draw(t, "holding")
}

func (w *world) alloc(t *rapid.T) {
	node := rapid.IntRange(0, 1).Draw(t, "node")
	size := rapid.SampledFrom([]int{1, 64, 100, 5000, 300000, 1<<20 + 1}).Draw(t, "size")
	ctx, cancel := context.WithTimeout(w.ctx, 5*time.Millisecond) // the budget may be used up
	defer cancel()
	b, err := w.nodes[node].Alloc(ctx, size)
	if errors.Is(err, context.DeadlineExceeded) {
		return
	}
	w.seed++
	if err = errors.Join(err, pattern.Fill(b.Bytes(), w.seed)); err != nil {
		t.Fatal(err)
	}
	w.held = append(w.held, holding{node, b, slices.Clone(b.Bytes())})
}

func (w *world) send(t *rapid.T) {
	h := w.held[w.pick(t)]
	from := rapid.IntRange(0, len(h.content)/2).Draw(t, "from")
	wire := &w.wires[h.node]
	if err := wire.out.Send(w.ctx, nil, h.buffer.Slice(from, len(h.content))); err != nil {
		t.Fatal(err)
	}
	wire.queue = append(wire.queue, h.content[from:])
}

func (w *world) recv(t *rapid.T) {
	for i := range w.wires {
		if wire := &w.wires[i]; len(wire.queue) > 0 {
			m, err := wire.in.Recv(w.ctx)
			if err != nil {
				t.Fatal(err)
			}
			w.held, wire.queue = append(w.held, holding{(i + 1) % len(w.nodes), m.Buffers[0], wire.queue[0]}), wire.queue[1:]
		}
	}
}

func (w *world) retain(t *rapid.T) {
	h := w.held[w.pick(t)]
	h.buffer = h.buffer.Retain()
	w.held = append(w.held, h)
}

func (w *world) release(t *rapid.T) {
	i := w.pick(t)
	w.held[i].buffer.Release()
	w.held[i].buffer.Release()
	w.held = slices.Delete(w.held, i, i+1)
}

func (w *world) disconnect(t *rapid.T) {
	i := rapid.IntRange(0, len(w.wires)-1).Draw(t, "wire")
	ends := []*handoff.Conn{w.wires[i].out, w.wires[i].in}
	if rapid.Bool().Draw(t, "receiver first") {
		slices.Reverse(ends)
	}
	_, _ = ends[0].Close(), ends[1].Close()
	w.rewire(i)
}

func (w *world) verify(t *rapid.T) {
	for i, h := range w.held {
		if err := pattern.Guard(func() error {
			if string(h.buffer.Bytes()) != string(h.content) {
				return errors.New("it has changed")
			}
			return nil
		}); err != nil {
			t.Fatalf("holding %d, at node %d: %v", i, h.node, err)
		}
	}
	for i, n := range w.nodes {
		if s := n.Stats(); s.SlabBytes > w.cfg.MaxMemory {
			t.Fatalf("node %d is over its budget: %+v", i, s)
		}
	}
}

func (w *world) releaseAll() {
	for _, h := range w.held {
		h.buffer.Release()
	}
	w.held = nil
}

// windDown overwrites whatever the owners believe to be free, and then shows
// that every loan ends.
func (w *world) windDown(t *rapid.T) {
	for slices.ContainsFunc(w.wires[:], func(wire wireModel) bool { return len(wire.queue) > 0 }) {
		w.recv(t)
	}
	for len(w.held) > 0 {
		w.held[0].buffer.Release()
		size := len(w.held[0].content)
		w.held = w.held[1:]
		for _, n := range w.nodes[:2] {
			ctx, cancel := context.WithTimeout(w.ctx, time.Millisecond)
			b, _ := n.Alloc(ctx, size)
			cancel()
			clear(b.Bytes())
			b.Release()
		}
		w.verify(t)
	}
	for _, n := range w.nodes {
		eventually(w, "all loans have ended", func() bool {
			s := n.Stats()
			return s.InUseBytes == 0 && s.LentBytes == 0 && s.BorrowedBytes == 0
		})
		w.filled(n, int(w.cfg.MaxMemory), 1).Release()
	}
}
