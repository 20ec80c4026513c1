package loader_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/loader"
)

// startEnv tells a test worker what to do before it serves.
const startEnv = "HANDOFF_TEST_START"

func TestMain(m *testing.M) {
	actor.ServeIfChild()
	ctx := context.Background()
	switch verb, path, _ := strings.Cut(os.Getenv(startEnv), " "); verb {
	case "forgets":
		_, err := loader.Start(ctx, config.Config{}, loader.Options{})
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	case "idles":
		time.Sleep(time.Hour)
	case "dawdles":
		time.Sleep(2 * shortTimeout)
	case "needs":
		if !exists(path) {
			os.Exit(7)
		}
	}
	if loader.IsWorker() {
		if loader.Serve(ctx, do) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	goleak.VerifyTestMain(m)
}

var (
	ok       = testenv.OK
	mentions = testenv.Mentions
)

const (
	resultSize   = 100_000
	shortTimeout = time.Second
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// do obeys a task, which is a verb and an argument. Unless that stops it, the
// result has the worker's process ID, and a Buffer filled from the task's index.
func do(ctx context.Context, node *handoff.Node, task loader.Task) (m handoff.Message, err error) {
	verb, arg, _ := strings.Cut(string(task.Data), " ")
	number, _ := strconv.Atoi(arg)
	sizes := []int{resultSize}
	switch verb {
	case "fail":
		return m, errors.New(arg)
	case "panic":
		_, _ = node.Alloc(ctx, number)
		panic("out of ideas")
	case "exit":
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(number)
	case "segfault":
		segfault()
	case "kill":
		if arg == "" || os.Remove(arg) == nil { // with a file, only the first time
			_ = probe.Kill(os.Getpid())
			select {}
		}
	case "hang":
		_ = os.WriteFile(arg, nil, 0o600)
		time.Sleep(time.Hour)
	case "wait": // until the file exists
		for !exists(arg) && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	case "litter":
		fmt.Println()
		self, _ := os.Executable()
		grandchild := exec.Command(self)
		grandchild.Env, grandchild.Stderr = append(os.Environ(), startEnv+"=idles"), os.Stderr
		err = grandchild.Start()
		return handoff.Message{Meta: fmt.Append(nil, grandchild.Process.Pid)}, err
	case "echo":
		return handoff.Message{Meta: fmt.Append(nil, len(task.Data))}, nil
	case "meta":
		return handoff.Message{Meta: make([]byte, number)}, nil
	case "two":
		sizes = []int{number, number}
	case "size":
		sizes = []int{number}
	}
	m.Meta = fmt.Append(nil, os.Getpid())
	for _, size := range sizes {
		b, err := node.Alloc(ctx, size)
		if err != nil {
			return m, err
		}
		if m.Buffers = append(m.Buffers, b); pattern.Fill(b.Bytes(), uint64(task.Index)) != nil {
			return m, errors.New("fault")
		}
	}
	return m, nil
}

func segfault() {
	go func() { *(*int)(nil) = 0 }() //nolint:govet // the crash is the point
	select {}
}

func start(t testing.TB, cfg config.Config, opts loader.Options) *loader.Loader {
	t.Helper()
	opts.Env = append(opts.Env, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	l, err := loader.Start(testenv.Context(t), cfg, opts)
	ok(t, err)
	t.Cleanup(func() { ok(t, l.Close()) })
	return l
}

func tasks(texts ...string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var reused []byte
		for _, text := range texts {
			if reused = append(reused[:0], text...); !yield(reused) {
				return
			}
		}
	}
}

func plain(n int) iter.Seq[[]byte] { return tasks(make([]string, n)...) }

func endless(text string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for yield([]byte(text)) { //nolint:revive // yield is the work
		}
	}
}

// An outcome is a result that has been checked and released.
type outcome struct {
	index, number int // the number in the meta
	err           error
}

func settle(t testing.TB, r loader.Result, err error) outcome {
	t.Helper()
	defer r.Release()
	for _, b := range r.Buffers {
		ok(t, pattern.Check(b.Bytes(), uint64(r.Index)))
	}
	number, _ := strconv.Atoi(string(r.Meta))
	return outcome{r.Index, number, err}
}

// collect checks that the results come in order, and that exactly those at the
// positions failing have errors.
func collect(t testing.TB, l *loader.Loader, tasks iter.Seq[[]byte], failing ...int) (all []outcome) {
	t.Helper()
	for r, err := range l.Map(testenv.Context(t), tasks) {
		if r.Index != len(all) || (err != nil) != slices.Contains(failing, r.Index) {
			t.Fatalf("at position %d came the result of %d, with the error %v", len(all), r.Index, err)
		}
		all = append(all, settle(t, r, err))
	}
	return all
}

func pids(all []outcome) (pids []int) {
	for _, o := range all {
		pids = append(pids, o.number)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

func as[E error](t testing.TB, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("the error is %v; want a %T", err, typed)
	}
	return typed
}
