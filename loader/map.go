package loader

import (
	"context"
	"fmt"
	"iter"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
)

// A Result is what a worker returned for a task.
type Result struct {
	Index int // the task's position; set with an error too
	handoff.Message
}

// Map has the workers do tasks, which may be endless, and yields their results.
// The loop's body must release each one. Task bytes are copied.
//
// A [TaskError], [TimeoutError] or [DeathError] is yielded at its task's
// position, and the loop goes on. It ends with one further error if ctx ends,
// the Loader is closed, or a worker keeps dying.
//
// tasks runs in a goroutine of its own, so a slow one does not hold up results.
// However the loop ends, tasks has returned by then, so one that can block should
// watch a context. Tasks in progress are cancelled, and nothing of them reaches
// the next Map.
func (l *Loader) Map(ctx context.Context, tasks iter.Seq[[]byte]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		r, err := l.begin(ctx)
		if err != nil {
			yield(Result{}, fmt.Errorf("loader: map: %w", err))
			return
		}
		defer r.end()
		go r.feed(tasks)
		for position := 0; ; position++ {
			j, err := r.next()
			if err != nil {
				yield(Result{Index: position}, fmt.Errorf("loader: map: %w", err))
			}
			if j == nil || !yield(Result{j.index, j.result}, j.err) {
				return
			}
		}
	}
}

// A run is one loop over a Map.
type run struct {
	*Loader
	ctx    context.Context
	cancel context.CancelCauseFunc

	room, progress chan struct{} // signals to feed and to next
	fed            chan struct{} // closed when tasks has returned
	panicked       any           // in tasks

	// These are guarded by the Loader's mu.
	line      []*job // in the order of yielding; if Unordered, only finished jobs
	unyielded int
	exhausted bool // tasks has no more
	over      bool
}

// A job is a task on its way. It is guarded by the Loader's mu.
type job struct {
	run       *run
	worker    *worker
	index     int
	serial    uint64
	meta      []byte
	retries   int
	reprieved bool

	finished bool
	result   handoff.Message
	err      error
}

func (j *job) stale() bool { return j.run.over }

// finish takes over result.
func (j *job) finish(result handoff.Message, err error) {
	if j.stale() {
		result.Release()
		return
	}
	r := j.run
	if j.finished, j.result, j.err = true, result, err; r.opts.Unordered {
		r.line = append(r.line, j)
	}
	if r.line[0] == j {
		signal(r.progress)
	}
}

func (l *Loader) begin(ctx context.Context) (*run, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return nil, errClosed
	} else if l.run != nil {
		return nil, fault.Invalid("another Map is in progress; a Loader runs one at a time")
	}
	l.run = &run{Loader: l, room: make(chan struct{}, 1), progress: make(chan struct{}, 1), fed: make(chan struct{})}
	l.run.ctx, l.run.cancel = context.WithCancelCause(ctx)
	for _, w := range l.workers {
		w.deaths = 0
		signal(w.summons)
	}
	return l.run, nil
}

func (r *run) feed(tasks iter.Seq[[]byte]) {
	defer close(r.fed)
	defer func() {
		r.panicked = recover()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.exhausted = true
		signal(r.progress)
	}()
	if r.ctx.Err() != nil {
		return
	}
	index := 0
	for data := range tasks {
		r.assign(index, data)
		if index++; !r.awaitRoom() { // now, so that no task is taken before its time
			return
		}
	}
}

func (r *run) awaitRoom() bool {
	for r.ctx.Err() == nil {
		r.mu.Lock()
		full := r.unyielded/len(r.workers) >= r.opts.Prefetch
		r.mu.Unlock()
		if !full {
			return true
		}
		select {
		case <-r.room:
		case <-r.ctx.Done():
		}
	}
	return false
}

// assign gives a task to the worker with the shortest queue of those with room.
func (r *run) assign(index int, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over {
		return
	}
	var w *worker
	for i := range r.workers {
		other := r.workers[(index+i)%len(r.workers)]
		if other.ahead < r.opts.Prefetch && (w == nil || len(other.queue) < len(w.queue)) {
			w = other
		}
	}
	r.lastSerial++
	j := &job{run: r, worker: w, index: index, serial: r.lastSerial, meta: encodeTask(r.lastSerial, index, data)}
	if w.ahead, r.unyielded = w.ahead+1, r.unyielded+1; !r.opts.Unordered {
		r.line = append(r.line, j)
	}
	if w.queue = append(w.queue, j); len(w.queue) == 1 {
		w.startClock()
	}
	signal(w.summons)
}

// next returns nil, nil after the last job.
func (r *run) next() (*job, error) {
	for r.ctx.Err() == nil {
		r.mu.Lock()
		var j *job
		if len(r.line) > 0 && r.line[0].finished {
			j, r.line[0], r.line = r.line[0], nil, r.line[1:]
			j.worker.ahead, r.unyielded = j.worker.ahead-1, r.unyielded-1
			signal(r.room)
		}
		done := r.exhausted && r.unyielded == 0 && r.ctx.Err() == nil
		r.mu.Unlock()
		if j != nil || done {
			return j, nil
		}
		select {
		case <-r.progress:
		case <-r.ctx.Done():
		}
	}
	return nil, context.Cause(r.ctx)
}

// discard releases the results that were never yielded. mu must be held.
func (r *run) discard() {
	for _, j := range r.line {
		j.result.Release()
	}
	r.line, r.over = nil, true
}

func (r *run) end() {
	r.cancel(nil)
	r.mu.Lock()
	r.discard()
	for _, w := range r.workers {
		w.cancel(r.lastSerial)
	}
	r.mu.Unlock()
	<-r.fed
	r.mu.Lock()
	r.run = nil
	r.mu.Unlock()
	if r.panicked != nil {
		panic(r.panicked)
	}
}
