package loader_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/loader"
)

func TestTwoLoadersKeepTheirWorkersAcrossEpochs(t *testing.T) {
	var both sync.WaitGroup
	for range 2 {
		l := start(t, config.Config{MaxMemory: 3 * resultSize}, loader.Options{Workers: 3}) // room for one result each
		both.Go(func() {
			first, second := collect(t, l, plain(100)), collect(t, l, plain(100))
			if len(first) != 100 || len(pids(first)) != 3 || !slices.Equal(pids(first), pids(second)) || collect(t, l, plain(0)) != nil {
				t.Errorf("%d results came from %v, and then %d from %v", len(first), pids(first), len(second), pids(second))
			}
		})
	}
	both.Wait()
}

func TestPrefetchIsBounded(t *testing.T) {
	l := start(t, config.Config{}, loader.Options{Workers: 2, Prefetch: 3})
	var taken, stopped atomic.Int64
	for r, err := range l.Map(testenv.Context(t), func(yield func([]byte) bool) {
		for taken.Add(1); yield(nil); taken.Add(1) { //nolint:revive // yield is the work
		}
		stopped.Add(1)
	}) {
		testenv.Eventually(t, "six results wait", func() bool { return l.Node().Stats().BorrowedBytes >= 7*resultSize })
		if settle(t, r, err); taken.Load() != int64(r.Index+7) {
			t.Fatalf("at result %d, %d tasks are taken", r.Index, taken.Load())
		} else if r.Index == 5 {
			break
		}
	}
	if stopped.Load() != 1 || l.Node().Stats().BorrowedBytes != 0 {
		t.Errorf("after the loop, tasks has stopped %d times, and the Node has %+v", stopped.Load(), l.Node().Stats())
	}
}

func TestUnorderedResultsFlowPastASlowTask(t *testing.T) {
	gate := filepath.Join(testenv.TempDir(t), "gate")
	l := start(t, config.Config{}, loader.Options{Workers: 2, Prefetch: 1, Unordered: true})
	var order []int
	for r, err := range l.Map(testenv.Context(t), tasks(append([]string{"wait " + gate}, make([]string, 50)...)...)) {
		ok(t, err)
		if order = append(order, settle(t, r, err).index); len(order) == 50 {
			ok(t, os.WriteFile(gate, nil, 0o600))
		}
	}
	if len(order) != 51 || order[50] != 0 || !slices.IsSorted(order[:50]) || len(slices.Compact(order)) != 51 {
		t.Errorf("the order is %v", order)
	}
}

func TestTasksMayWaitForResults(t *testing.T) {
	l, seen := start(t, config.Config{}, loader.Options{}), make(chan struct{}, 1)
	for r, err := range l.Map(testenv.Context(t), func(yield func([]byte) bool) {
		for i := 0; i < 5 && yield(nil); i++ {
			<-seen
		}
	}) {
		seen <- struct{}{}
		ok(t, settle(t, r, err).err)
	}
}

func TestTaskErrorsComeAtTheirPositions(t *testing.T) {
	l := start(t, config.Config{MaxMemory: 2 << 20}, loader.Options{Workers: 2})
	got := collect(t, l, tasks("", "fail bad file", "panic 0", "size 1048577", "two 600000", "meta 65527", "meta 65526", "echo "+strings.Repeat("x", 1<<20),
		"echo "+strings.Repeat("x", 2<<20), ""), 1, 2, 3, 4, 5, 8)
	if e := as[*loader.TaskError](t, got[1].err); e.Index != 1 || e.Message != "bad file" || e.Stack != "" {
		t.Errorf("the error is %#v", e)
	}
	mentions(t, as[*loader.TaskError](t, got[2].err), "task 2", "out of ideas", "loader_test.do")
	for _, i := range []int{3, 4, 5, 8} {
		testenv.Want(t, got[i].err, handoff.ErrNoSpace)
	}
	mentions(t, got[3].err, "share of max_memory is 1 MiB")
	mentions(t, got[4].err, "share of max_memory is 1 MiB")
	mentions(t, got[7].number, fmt.Sprint(1<<20+5))
}

func TestPanicsDoNotUseUpTheBudget(t *testing.T) {
	l := start(t, config.Config{MaxMemory: resultSize}, loader.Options{Workers: 1})
	collect(t, l, tasks(fmt.Sprint("panic ", resultSize), ""), 0)
}

func TestPanicInTasksReachesTheLoop(t *testing.T) {
	l := start(t, config.Config{}, loader.Options{Workers: 1})
	defer func() {
		mentions(t, recover(), "no more")
		collect(t, l, plain(1))
	}()
	collect(t, l, func(func([]byte) bool) { panic("no more") })
}

func TestMapEndsWithItsContextOrLoader(t *testing.T) {
	l := start(t, config.Config{}, loader.Options{Workers: 1})
	never := "wait " + filepath.Join(testenv.TempDir(t), "never")
	ctx, cancel := context.WithCancel(testenv.Context(t))
	defer cancel()
	var held []loader.Result
	for _, c := range []struct {
		ctx  context.Context
		end  func()
		want error
	}{{ctx, cancel, context.Canceled}, {testenv.Context(t), func() { ok(t, l.Close()) }, handoff.ErrClosed}} {
		var last error
		for r, err := range l.Map(c.ctx, tasks("", never, never)) {
			if last = err; err == nil {
				held = append(held, r)
				testenv.Want(t, collect(t, l, plain(1), 0)[0].err, handoff.ErrInvalid) // one at a time
				c.end()
			}
		}
		testenv.Want(t, last, c.want)
	}
	if first, second := settle(t, held[0], nil), settle(t, held[1], nil); first.number != second.number {
		t.Error("a task that obeyed its context cost the worker its life")
	}
	testenv.Want(t, collect(t, l, plain(1), 0)[0].err, handoff.ErrClosed)
}

func TestResultsCanBeForwarded(t *testing.T) {
	ctx, name := testenv.Context(t), testenv.Name()
	l := start(t, config.Config{}, loader.Options{Workers: 1})
	other, err := handoff.Open(config.Config{})
	ok(t, err)
	defer other.Close()
	listener, err := other.Listen(name)
	ok(t, err)
	out, err := l.Node().Dial(ctx, name)
	ok(t, err)
	in, err := listener.Accept(ctx)
	ok(t, err)
	for r, err := range l.Map(ctx, plain(1)) {
		ok(t, err)
		ok(t, out.Send(ctx, nil, r.Buffers...))
		r.Release()
	}
	m, err := in.Recv(ctx)
	ok(t, err)
	defer m.Release()
	if ok(t, pattern.Check(m.Buffers[0].Bytes(), 0)); l.Node().Stats().SlabBytes != 0 {
		t.Error("the parent made a copy")
	}
}

func TestNothingGrowsOverManyEpochs(t *testing.T) {
	testenv.NeedProbes(t)
	l := start(t, config.Config{MaxMemory: 8 * 4 * resultSize}, loader.Options{Workers: 8})
	workers := pids(collect(t, l, plain(64)))
	census := func() (descriptors int, shared int64) {
		for _, pid := range append(workers, os.Getpid()) {
			h, err := probe.Inspect(pid)
			ok(t, err)
			descriptors += len(h.Descriptors)
			for _, m := range h.Mappings {
				shared += m.Size
			}
		}
		return descriptors, shared
	}
	goroutines := runtime.NumGoroutine()
	descriptors, shared := census()
	for epoch := range 200 {
		if epoch%2 == 0 {
			collect(t, l, plain(40))
			continue
		}
		for r, err := range l.Map(testenv.Context(t), endless("size 1000")) {
			if ok(t, settle(t, r, err).err); r.Index == epoch%20 {
				break
			}
		}
	}
	if now := pids(collect(t, l, plain(64))); !slices.Equal(now, workers) {
		t.Errorf("the workers were %v, and are %v", workers, now)
	}
	// A worker may since have filled its budget with a few more slabs, each of
	// which both ends map. A leak in every epoch would be far more.
	testenv.Eventually(t, "the counts are back", func() bool {
		d, s := census()
		return d <= descriptors+8*2*4 && s <= shared+8*2*4*resultSize && runtime.NumGoroutine() <= goroutines && l.Node().Stats().BorrowedBytes == 0
	})
	ok(t, l.Close())
	if slices.ContainsFunc(workers, probe.Alive) {
		t.Error("a worker outlived Close")
	}
}
