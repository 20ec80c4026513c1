// Package loader runs tasks in worker processes, and gets their results through
// shared memory. No death of a worker or of the parent hangs or leaks anything.
//
// By default the workers are copies of this program:
//
//	func main() {
//		if loader.IsWorker() {
//			if err := loader.Serve(ctx, load); err != nil {
//				log.Fatal(err)
//			}
//			return
//		}
//		l, err := loader.Start(ctx, cfg, loader.Options{Workers: 4})
//		...
//		defer l.Close()
//		for result, err := range l.Map(ctx, tasks) {
//			...
//			result.Release()
//		}
//	}
//
// docs/loader.md has the rules, and docs/protocol.md tells how to write a worker
// in another language.
package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/fault"
)

// Options configure a Loader. A zero field stands for its default.
type Options struct {
	// Command is the worker program and its arguments. The default is this
	// executable, with the same arguments.
	Command []string

	// Env is added to the environment that workers inherit.
	Env []string

	// Workers is the number of processes, at most 1,024. The default is one for
	// each CPU, up to 8.
	Workers int

	// Prefetch is how many tasks each worker may have taken whose results the
	// loop has not yet been given. The default is 2.
	Prefetch int

	// Timeout limits each task, from when its worker is free to start it. A
	// worker's start-up does not count. The default is no limit.
	Timeout time.Duration

	// Retries is how many times a task is tried again after its worker died.
	Retries int

	// Unordered yields results as they come, instead of in the order of their tasks.
	Unordered bool
}

const maxWorkers = 1024

func (o Options) resolve() (Options, error) {
	if min(o.Workers, o.Prefetch, o.Retries) < 0 || o.Timeout < 0 || o.Workers > maxWorkers {
		return o, fault.Invalid("Workers, Prefetch, Timeout and Retries cannot be negative, nor Workers above %d", maxWorkers)
	}
	o.Workers, o.Prefetch = cmp.Or(o.Workers, min(runtime.GOMAXPROCS(0), 8)), cmp.Or(o.Prefetch, 2)
	if o.Command, o.Env = slices.Clone(o.Command), slices.Clone(o.Env); len(o.Command) > 0 {
		return o, nil
	}
	self, err := os.Executable()
	o.Command = append([]string{self}, os.Args[1:]...)
	return o, err
}

// A Loader is a set of workers. Its methods are safe for concurrent use, but it
// runs one Map at a time.
type Loader struct {
	opts         Options
	node         *handoff.Node
	workerConfig config.Config

	life        context.Context // ends at Close
	end         context.CancelCauseFunc
	supervisors sync.WaitGroup

	mu         sync.Mutex // guards these, and all that they lead to
	workers    []*worker
	run        *run // nil between Maps
	lastSerial uint64
}

var errClosed = fault.New(handoff.ErrClosed, "the Loader is closed")

// Start starts the workers, and waits until each has called [Serve]. ctx covers
// the start-up only; without a deadline, that may take two minutes. Each worker
// gets an equal share of cfg's max_memory. The caller must close the Loader.
//
// Start fails in a worker, so that forgetting [IsWorker] starts no avalanche.
func Start(ctx context.Context, cfg config.Config, opts Options) (_ *Loader, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("loader: start: %w", err)
		}
	}()
	if IsWorker() {
		return nil, fault.Invalid("this process is a worker itself; main must call loader.Serve if loader.IsWorker()")
	}
	l := new(Loader)
	if l.opts, err = opts.resolve(); cmp.Or(err, ctx.Err()) != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	if l.node, err = handoff.Open(cfg); err != nil {
		return nil, err
	}
	l.workerConfig = l.node.Config()
	l.workerConfig.MaxMemory = max(l.workerConfig.MaxMemory/int64(l.opts.Workers), 1)
	l.life, l.end = context.WithCancelCause(context.Background())

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var starting sync.WaitGroup
	for number := range l.opts.Workers {
		w := &worker{loader: l, number: number, summons: make(chan struct{}, 1)}
		l.workers = append(l.workers, w)
		starting.Go(func() {
			if p, err := l.launch(ctx, number); err != nil {
				giveUp(err)
			} else {
				l.supervisors.Go(func() { w.supervise(p) })
			}
		})
	}
	if starting.Wait(); ctx.Err() != nil {
		return nil, errors.Join(startFailure(ctx), l.Close())
	}
	return l, nil
}

func startFailure(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != ctx.Err() { //nolint:errorlint // a worker's error, whatever it wraps
		return cause
	}
	return fmt.Errorf("%w before every worker had called loader.Serve", ctx.Err())
}

// Node returns the Node that holds the results. Use it to forward them without
// a copy. It is closed with the Loader.
func (l *Loader) Node() *handoff.Node { return l.node }

// Close ends a Map in progress and the workers, and kills any that is still
// there after a second. Results that the loop was given stay valid until they
// are released. A second Close returns nil.
func (l *Loader) Close() error {
	l.end(errClosed)
	l.supervisors.Wait()
	l.mu.Lock()
	if l.run != nil {
		l.run.cancel(errClosed)
		l.run.discard()
	}
	l.mu.Unlock()
	return l.node.Close()
}
