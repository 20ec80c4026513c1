package loader_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/loader"
)

func TestADeathIsBlamedOnItsOwnTask(t *testing.T) {
	l := start(t, config.Config{}, loader.Options{Workers: 1, Prefetch: 8})
	got := collect(t, l, tasks("", "exit 0", "", "exit 3", "segfault", "", "kill", ""), 1, 3, 4, 6)
	if e := as[*loader.DeathError](t, got[1].err); e.Index != 1 || e.Worker != 0 || e.PID != got[0].number || e.ExitCode != 0 || e.Signal != nil {
		t.Errorf("the error is %#v", e)
	}
	mentions(t, got[3].err, "task 3", "worker 0", "code 3", "last words")
	mentions(t, as[*loader.DeathError](t, got[4].err).Stderr, "nil pointer", "segfault")
	if e := as[*loader.DeathError](t, got[6].err); runtime.GOOS != "windows" && e.Signal != syscall.SIGKILL {
		t.Errorf("the error is %#v", e)
	}
}

// With room for one result, a retry that ran after the later tasks would wait
// for them for ever.
func TestRetriesRunFirst(t *testing.T) {
	l := start(t, config.Config{MaxMemory: resultSize}, loader.Options{Workers: 1, Prefetch: 4, Retries: 1})
	got := collect(t, l, tasks("kill "+testenv.WriteFile(t, "once", ""), "", "", "kill", ""), 3)
	if as[*loader.DeathError](t, got[3].err).Index != 3 || len(got) != 5 {
		t.Errorf("%d results came", len(got))
	}
}

func TestTimeoutCountsNeitherStartUpNorTheQueue(t *testing.T) {
	t.Parallel()
	l := start(t, config.Config{}, loader.Options{Workers: 1, Prefetch: 3, Timeout: shortTimeout, Env: []string{startEnv + "=dawdles"}})
	got := collect(t, l, tasks("echo", "hang", "echo"), 1)
	if e := as[*loader.TimeoutError](t, got[1].err); *e != (loader.TimeoutError{Index: 1, Timeout: shortTimeout}) {
		t.Errorf("the error is %#v", e)
	}
}

// abandonHung leaves a Map while its worker ignores the cancellation, and
// returns that worker's process ID.
func abandonHung(t *testing.T, l *loader.Loader) (pid int) {
	started := filepath.Join(testenv.TempDir(t), "started")
	for r, err := range l.Map(testenv.Context(t), tasks("", "hang "+started)) {
		pid = settle(t, r, err).number
		testenv.Eventually(t, "the task hangs", func() bool { return exists(started) })
		break
	}
	return pid
}

func TestAHungTaskHoldsUpNeitherTheNextMapNorClose(t *testing.T) {
	t.Parallel()
	l := start(t, config.Config{}, loader.Options{Workers: 1})
	first := abandonHung(t, l)
	second := abandonHung(t, l)
	ok(t, probe.Stop(t.Context(), second))
	if ok(t, l.Close()); probe.Alive(first) || probe.Alive(second) {
		t.Error("a worker is still there")
	}
}

func TestStartSaysWhyAWorkerCannot(t *testing.T) {
	for _, c := range []struct {
		opts  loader.Options
		words []string
	}{
		{loader.Options{Command: []string{"./no-such-worker"}}, []string{"no-such-worker"}},
		{loader.Options{Env: []string{startEnv + "=needs nothing"}}, []string{"before it called loader.Serve", "code 7"}},
		{loader.Options{Env: []string{startEnv + "=forgets"}}, []string{"is a worker itself"}},
		{loader.Options{Workers: -1}, []string{"negative"}},
	} {
		_, err := loader.Start(testenv.Context(t), config.Config{}, c.opts)
		mentions(t, err, c.words...)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := loader.Start(ctx, config.Config{}, loader.Options{Env: []string{startEnv + "=idles"}})
	testenv.Want(t, err, context.DeadlineExceeded)
	testenv.Want(t, loader.Serve(ctx, do), handoff.ErrInvalid)
}

func TestAWorkerThatKeepsDyingEndsTheMap(t *testing.T) {
	needed := testenv.WriteFile(t, "needed", "")
	l := start(t, config.Config{}, loader.Options{Workers: 1, Env: []string{startEnv + "=needs " + needed}})
	for task, reason := range map[string]string{"exit 5": "code 5", "kill " + needed: "code 7"} {
		var last error
		for _, err := range l.Map(testenv.Context(t), endless(task)) {
			last = err
		}
		mentions(t, last, "keeps dying", reason)
		ok(t, os.WriteFile(needed, nil, 0o600))
		collect(t, l, plain(2))
	}
}

func TestOutputAndGrandchildrenHideNoDeath(t *testing.T) {
	got := collect(t, start(t, config.Config{}, loader.Options{Workers: 1}), tasks("litter", "", "exit 4", ""), 2)
	ok(t, probe.Kill(got[0].number))
	mentions(t, got[2].err, "code 4")
}

// busyParent starts workers from a thread that then ends, and returns their
// process IDs once they all hang.
var busyParent = actor.Define("parent", func(ctx context.Context, dir string) (pids []int, err error) {
	started := make(chan *loader.Loader)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends
		var l *loader.Loader
		l, err = loader.Start(ctx, config.Config{}, loader.Options{Workers: 2, Prefetch: 1})
		started <- l
	}()
	l := <-started
	if err != nil {
		return nil, err
	}
	for r, err := range l.Map(ctx, plain(20)) {
		pids = append(pids, settle(new(testing.T), r, err).number)
	}
	go l.Map(context.Background(), tasks("hang "+filepath.Join(dir, "a"), "hang "+filepath.Join(dir, "b")))(func(loader.Result, error) bool { return true })
	slices.Sort(pids)
	return slices.Compact(pids), nil
})

func TestBusyWorkersEndWithTheirParent(t *testing.T) {
	testenv.NeedProbes(t)
	ctx, dir := testenv.Context(t), testenv.TempDir(t)
	parent, err := actor.Start(ctx)
	ok(t, err)
	defer parent.Kill()
	workers, err := busyParent.Call(ctx, parent, dir)
	if ok(t, err); len(workers) != 2 {
		t.Fatalf("the results came from %v", workers)
	}
	testenv.Eventually(t, "both workers hang", func() bool { return exists(filepath.Join(dir, "a")) && exists(filepath.Join(dir, "b")) })
	testenv.Orphan(t, parent.PID(), workers...)
}
