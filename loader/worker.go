package loader

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/handoff/handoff"
)

const (
	// maxDeaths is how often in a row a worker may die, or fail to start, with no
	// task answered, before it ends the Map. A task's retries count as one.
	maxDeaths = 8

	// cancelTime is how long a cancelled task may go on before its worker is
	// replaced, so that it cannot hold up the next Map.
	cancelTime = 2 * time.Second
)

// A worker is a queue of jobs, and the succession of processes that do them. A
// new process takes over the queue as it is, so a retry runs first.
type worker struct {
	loader  *Loader
	number  int
	summons chan struct{} // there may be something to send

	// These are guarded by the Loader's mu.
	queue  []*job // not yet answered, oldest first
	ahead  int    // jobs of the current Map that are not yet yielded
	shift  *shift // nil between processes
	deaths int
}

var errDismissed = errors.New("the worker is being replaced")

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *worker) supervise(p *process) {
	for ; p != nil; p = w.relaunch() {
		switch running, cause := w.work(p); {
		case w.loader.life.Err() != nil:
			_ = p.stop(stopTime)
		case errors.Is(cause, errDismissed):
			_ = p.stop(0)
		case errors.Is(cause, handoff.ErrInvalid):
			w.mourn(running, cause, p.stop(0))
		default:
			w.mourn(running, nil, p.stop(stopTime))
		}
	}
}

func (w *worker) pop() *job {
	j := w.queue[0]
	w.queue[0], w.queue = nil, w.queue[1:]
	return j
}

// cancel gives up all jobs. Those that the process has are still answered.
func (w *worker) cancel(lastSerial uint64) {
	w.ahead = 0
	s := w.shift
	if s == nil {
		w.queue = nil
		return
	}
	if w.queue = slices.Delete(w.queue, s.sent, len(w.queue)); len(w.queue) > 0 {
		go func() { _ = s.control.Send(context.Background(), binary.LittleEndian.AppendUint64(nil, lastSerial)) }()
	}
	if len(w.queue) == 0 || s.deadline.IsZero() || time.Until(s.deadline) > cancelTime {
		w.startClock()
	}
}

// mourn blames the job that was running, if that is still wanted.
func (w *worker) mourn(j *job, breach error, death *DeathError) {
	w.loader.mu.Lock()
	defer w.loader.mu.Unlock()
	var err error = death
	if breach != nil {
		err = fmt.Errorf("%w (it was killed: %w)", death, breach)
	}
	if j != nil && !j.stale() {
		if j.retries++; j.retries <= w.loader.opts.Retries {
			return
		}
		death.Index = j.index
		w.pop().finish(handoff.Message{}, err)
	}
	w.strike(err, 1)
}

func (w *worker) strike(err error, deaths int) {
	if w.deaths += deaths; w.deaths >= maxDeaths && w.loader.run != nil {
		w.loader.run.cancel(fmt.Errorf("worker %d keeps dying: %w", w.number, err))
	}
}

// relaunch returns nil once the Loader is closed. A worker that keeps dying
// waits for the next Map.
func (w *worker) relaunch() *process {
	l := w.loader
	for l.life.Err() == nil {
		l.mu.Lock()
		resting := w.deaths >= maxDeaths
		l.mu.Unlock()
		if resting {
			select {
			case <-w.summons:
			case <-l.life.Done():
			}
			continue
		}
		p, err := l.launch(l.life, w.number)
		if err == nil {
			return p
		}
		l.mu.Lock()
		if errors.Is(err, context.DeadlineExceeded) {
			w.strike(err, maxDeaths) // one wait that long is enough
		} else if l.life.Err() == nil {
			w.strike(err, 1)
		}
		l.mu.Unlock()
	}
	return nil
}
