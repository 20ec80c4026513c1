package handoff_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
)

func addressOf(b handoff.Buffer) uintptr { return reflect.ValueOf(b.Bytes()).Pointer() }

func TestN1_FanOutAndForwardingShareOneCopy(t *testing.T) {
	eachMode(t, func(r rig) {
		owner, forwarder := r.node(), r.node()
		toForwarder, atForwarder := r.connect(owner, forwarder)
		toSecond, atSecond := r.connect(owner, r.node())
		onward, atEnd := r.connect(forwarder, r.node())

		b := r.filled(owner, 5000, 1)
		ok(r, errors.Join(toForwarder.Send(r.ctx, nil, b), toSecond.Send(r.ctx, nil, b)))
		middle := r.recv(atForwarder)
		ok(r, onward.Send(r.ctx, nil, middle.Buffers...))
		middle.Release()
		copies := []handoff.Buffer{r.recv(atSecond).Buffers[0], r.recv(atEnd).Buffers[0]}

		ok(r, pattern.Fill(b.Bytes(), 2)) // against the contract, to show that nothing was copied
		b.Release()
		for _, c := range copies {
			r.intact(c, 5000, 2)
			if _, faulted := errors.AsType[pattern.Fault](pattern.Fill(c.Bytes(), 3)); !faulted {
				r.Error("a received buffer is writable")
			}
			if got := owner.Stats().InUseBytes; got < 5000 {
				r.Errorf("%d bytes are in use while a peer holds 5000", got)
			}
			c.Release()
		}
		eventually(r, "the owner has the memory back", func() bool { return owner.Stats().InUseBytes == 0 })
	})
}

func TestN1_StaleBuffers(t *testing.T) {
	r := newRig(t)
	n, out, _ := r.pair()
	stale := r.filled(n, 100, 1)
	at := addressOf(stale)
	stale.Release()
	fresh := r.filled(n, 100, 2)
	if addressOf(fresh) != at {
		t.Fatal("the test needs the memory to be reused")
	}
	stale.Release()
	r.filled(n, 100, 3)
	r.intact(fresh, 100, 2)

	mentions(t, panicOf(func() { stale.Bytes() }), "handoff", "Release")
	mentions(t, panicOf(func() { stale.Retain() }), "handoff", "Release")
	want(t, out.Send(r.ctx, nil, fresh, stale), handoff.ErrClosed)
	want(t, out.Send(r.ctx, nil, fresh, r.filled(r.node(), 1, 1)), handoff.ErrInvalid)
	if got := out.Stats(); got != (handoff.ConnStats{}) {
		t.Errorf("failed Sends left loans: %+v", got)
	}
}

func TestN1_SliceSharesAndRetainAdds(t *testing.T) {
	r := newRig(t)
	n := r.node()
	b := r.filled(n, 100, 1)
	part := b.Slice(10, 30)
	if data := part.Bytes(); &data[0] != &b.Bytes()[10] || len(data) != 20 || cap(data) != 20 {
		t.Errorf("Slice(10, 30) has len %d and cap %d", len(data), cap(data))
	}
	for _, bounds := range [][2]int{{-1, 5}, {5, 4}, {0, 21}} {
		if panicOf(func() { part.Slice(bounds[0], bounds[1]) }) == nil {
			t.Errorf("Slice%v of 20 bytes did not panic", bounds)
		}
	}
	kept := b.Retain()
	part.Release()
	if panicOf(func() { b.Bytes() }) == nil {
		t.Error("releasing a slice left the whole alive")
	}
	b.Release()
	r.filled(n, 100, 2)
	r.intact(kept, 100, 1)
	kept.Release()
}

func TestN1_EmptyBuffersKeepTheirPlace(t *testing.T) {
	eachMode(t, func(r rig) {
		n, out, in := r.pair()
		b := r.filled(n, 64, 1)
		ok(r, out.Send(r.ctx, []byte("meta"), handoff.Buffer{}, b, r.filled(n, 0, 0), b.Slice(9, 9), b.Slice(8, 11)))
		m := r.recv(in)
		var sizes []int
		for _, got := range m.Buffers {
			sizes = append(sizes, len(got.Bytes()))
		}
		if string(m.Meta) != "meta" || !slices.Equal(sizes, []int{0, 64, 0, 0, 3}) || !slices.Equal(m.Buffers[4].Bytes(), b.Bytes()[8:11]) {
			r.Errorf("got %q with sizes %v", m.Meta, sizes)
		}
	})
}

func TestN2_Sizes(t *testing.T) {
	r := newRig(t)
	n := r.node()
	for _, size := range []int{1, 63, 64, 65, 4095, 4097, 1<<20 + 1} {
		b := r.filled(n, size, 1)
		if data := b.Bytes(); len(data) != size || cap(data) != size || addressOf(b)%64 != 0 {
			t.Errorf("Alloc(%d): len %d, cap %d, at %#x", size, len(data), cap(data), addressOf(b))
		}
	}
	_, err := n.Alloc(r.ctx, -1)
	want(t, err, handoff.ErrInvalid)
	_, err = n.Alloc(r.ctx, budget+1)
	want(t, err, handoff.ErrNoSpace)
	mentions(t, err, "max_memory")
	ok(t, r.ctx.Err())
}

func TestN2_AllocWaitsAtTheBudget(t *testing.T) {
	eachMode(t, func(r rig) {
		n, out, in := r.pair()
		r.give(n, out, budget, 1)
		_, err := n.Alloc(r.briefly(), 1)
		want(r, err, handoff.ErrNoSpace, context.DeadlineExceeded)
		if got, want := out.Stats(), (handoff.ConnStats{LentBuffers: 1, LentBytes: budget}); got != want {
			r.Errorf("Stats = %+v, want %+v", got, want)
		}
		waiting := inBackground(func() error {
			b, err := n.Alloc(r.ctx, budget/2)
			b.Release()
			return err
		})
		r.recv(in).Release()
		ok(r, <-waiting)
	})
}

func TestN2_FreeSlabsGiveWay(t *testing.T) {
	r := newRig(t)
	n := r.node()
	for _, size := range []int{4096, budget, 1 << 20, 64 << 10, budget / 2} {
		var held []handoff.Buffer
		for range budget / size {
			held = append(held, r.filled(n, size, 1))
		}
		if got := n.Stats().SlabBytes; got != budget {
			t.Fatalf("with buffers of %d bytes, slabs take %d of a budget of %d", size, got, budget)
		}
		handoff.Message{Buffers: held}.Release()
	}
}

func sharedBytes(t testing.TB, pid int) (total int64) {
	holdings, err := probe.Inspect(pid)
	ok(t, err)
	for _, m := range holdings.Mappings {
		total += m.Size
	}
	return total
}

func TestN2_IdleSlabsAreReleasedEverywhere(t *testing.T) {
	testenv.NeedProbes(t)
	t.Parallel() // it takes 10 s
	r := newRig(t)
	n := r.node()
	p, conn := r.peer(n)
	before := sharedBytes(t, p.PID())
	r.give(n, conn, 4<<20, 1)
	call(r, childEcho, p, 1)
	r.recv(conn).Release()
	if sharedBytes(t, p.PID()) < before+4<<20 {
		t.Fatal("the peer has not kept the slab mapped")
	}
	eventually(t, "both sides have dropped the slab", func() bool {
		return n.Stats().SlabBytes == 0 && sharedBytes(t, p.PID()) == before
	})
}

func TestN7_ManyBuffersFewDescriptors(t *testing.T) {
	testenv.NotOnWindows(t, "handles have no limit that can be lowered")
	eachMode(t, func(r rig) {
		n := r.node()
		p, conn := r.peer(n)
		call(r, childLimit, p, 64)
		holding := childHold.Go(p, 5000)
		for i := range 5000 {
			r.give(n, conn, 1000, uint64(i))
		}
		_, err := holding.Wait(r.ctx)
		ok(r, err)
		if got := call(r, childVerify, p, none{}); got != 5000 {
			r.Errorf("the child holds %d buffers", got)
		}
	})
}

func TestN7_RoundTripsCostNoMappings(t *testing.T) {
	testenv.NeedProbes(t)
	eachMode(t, func(r rig) {
		n := r.node()
		p, conn := r.peer(n)
		b := r.filled(n, 1000, 1)
		origin := addressOf(b)
		var mapped []int64
		for range 2 {
			echoing := childEcho.Go(p, 100)
			for range 100 {
				ok(r, conn.Send(r.ctx, nil, b))
				b.Release()
				b = r.recv(conn).Buffers[0]
			}
			_, err := echoing.Wait(r.ctx)
			ok(r, err)
			mapped = append(mapped, sharedBytes(r, p.PID()), int64(addressOf(b)-origin))
		}
		if !slices.Equal(mapped[:2], mapped[2:]) {
			r.Errorf("the peer's mapped bytes and our address went from %v to %v", mapped[:2], mapped[2:])
		}
		r.intact(b, 1000, 1)
		eventually(r, "the trips have left no chain of loans", func() bool { return n.Stats().LentBytes == 0 })
		b.Release()
		eventually(r, "the buffer is free", func() bool { return n.Stats().InUseBytes == 0 })
	})
}

func TestN7_MessageLimits(t *testing.T) {
	eachMode(t, func(r rig) {
		n, out, in := r.pair()
		meta, bufs := make([]byte, 64<<10), slices.Repeat([]handoff.Buffer{r.filled(n, 8, 1)}, 4096)
		want(r, out.Send(r.ctx, append(meta, 0)), handoff.ErrNoSpace)
		want(r, out.Send(r.ctx, nil, append(bufs, bufs[0])...), handoff.ErrNoSpace)
		for i := range 5 { // each starts elsewhere in the ring
			ok(r, pattern.Fill(meta, uint64(i)))
			ok(r, out.Send(r.ctx, meta, bufs...))
			m := r.recv(in)
			if !slices.Equal(m.Meta, meta) || len(m.Buffers) != len(bufs) {
				r.Fatalf("got %d bytes of meta and %d buffers", len(m.Meta), len(m.Buffers))
			}
			r.intact(m.Buffers[4095], 8, 1)
			m.Release()
		}
		eventually(r, "all loans are back", func() bool { return out.Stats() == handoff.ConnStats{} })
	})
}

func TestN9_NodesShareNoSlab(t *testing.T) {
	testenv.NeedProbes(t)
	r := newRig(t)
	trusted, other := r.node(), r.node()
	p, conn := r.peer(other)
	before := sharedBytes(t, p.PID())
	r.filled(trusted, 100, 1)
	r.filled(other, 4<<20, 1) // in a slab of which the peer is sent nothing
	r.give(other, conn, 100, 0)
	if gained := sharedBytes(t, p.PID()) - before; gained != 1<<20 {
		t.Errorf("the peer mapped %d bytes for one small buffer, want its slab alone", gained)
	}
}

func TestStats(t *testing.T) {
	r := newRig(t)
	owner, borrower := r.node(), r.node()
	out, in := r.connect(owner, borrower)
	b := r.filled(owner, 1024, 1)
	ok(t, errors.Join(out.Send(r.ctx, nil, b), out.Send(r.ctx, nil, b.Slice(0, 24))))
	r.recv(in)
	name := owner.Stats().Strategy
	got := fmt.Sprint(owner.Stats(), borrower.Stats())
	if want := fmt.Sprint(handoff.Stats{Strategy: name, SlabBytes: 1 << 20, InUseBytes: 1024, LentBytes: 1048}, handoff.Stats{Strategy: name, BorrowedBytes: 1024}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	ok(t, out.Close())
	if got := owner.Stats(); got.RetiredBytes != 1<<20 || got.SlabBytes != 0 || got.LentBytes != 0 {
		t.Errorf("after Close with loans open: %+v", got)
	}
}
