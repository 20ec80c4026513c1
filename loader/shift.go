package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/wire"
)

// A shift is the time for which one process serves a worker's queue.
type shift struct {
	*process
	sent     int       // how much of the queue the process has been given
	deadline time.Time // of the first job; zero if it has none
	alarm    *time.Timer
	dismiss  context.CancelCauseFunc
}

// work returns the job that was running when the shift ended, if any, and why it
// ended.
func (w *worker) work(p *process) (running *job, cause error) {
	l := w.loader
	ctx, dismiss := context.WithCancelCause(l.life)
	defer context.AfterFunc(p.alive, func() { time.AfterFunc(lastWords, func() { dismiss(nil) }) })()
	s := &shift{process: p, dismiss: dismiss}
	s.alarm = time.AfterFunc(time.Hour, func() { w.checkDeadline(s) })
	defer s.alarm.Stop()
	l.mu.Lock()
	w.shift, w.queue = s, slices.DeleteFunc(w.queue, (*job).stale)
	w.startClock()
	l.mu.Unlock()

	sending := make(chan struct{})
	go func() {
		defer close(sending)
		w.send(ctx, s)
	}()
	dismiss(w.receive(ctx, s))
	<-sending
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.shift == s && s.sent > 0 {
		running = w.queue[0]
	}
	w.shift = nil
	return running, context.Cause(ctx)
}

// send has its own goroutine, so that a stuck worker holds up nobody else.
func (w *worker) send(ctx context.Context, s *shift) {
	l := w.loader
	for ctx.Err() == nil {
		var next *job
		l.mu.Lock()
		if w.shift == s && s.sent < len(w.queue) {
			next = w.queue[s.sent]
			s.sent++
		}
		l.mu.Unlock()
		if next == nil {
			select {
			case <-w.summons:
			case <-ctx.Done():
			}
		} else if err := l.sendTask(ctx, s.tasks, next.meta); err != nil && !errors.Is(err, handoff.ErrPeerGone) && ctx.Err() == nil {
			w.unsendable(s, next, err)
		}
	}
}

// unsendable fails the job that was to be sent last.
func (w *worker) unsendable(s *shift, j *job, err error) {
	w.loader.mu.Lock()
	defer w.loader.mu.Unlock()
	if i := slices.Index(w.queue, j); w.shift == s && i >= 0 {
		w.queue, s.sent = slices.Delete(w.queue, i, i+1), s.sent-1
		j.finish(handoff.Message{}, fmt.Errorf("loader: task %d: %w", j.index, err))
		if i == 0 {
			w.startClock()
		}
	}
}

func (l *Loader) sendTask(ctx context.Context, conn *handoff.Conn, meta []byte) error {
	if len(meta) <= wire.MaxMeta {
		return conn.Send(ctx, meta)
	}
	data, err := l.node.Alloc(ctx, len(meta)-taskHeaderLen)
	if err != nil {
		return err
	}
	defer data.Release()
	copy(data.Bytes(), meta[taskHeaderLen:])
	return conn.Send(ctx, meta[:taskHeaderLen], data)
}

func (w *worker) receive(ctx context.Context, s *shift) error {
	for {
		m, err := s.tasks.Recv(ctx)
		if err != nil {
			var ok bool
			if m, ok, _ = s.tasks.TryRecv(); !ok { // what a dead process has sent still counts
				return err
			}
		}
		if err := w.accept(s, m); err != nil {
			m.Release()
			return err
		}
	}
}

// accept takes over m unless it fails.
func (w *worker) accept(s *shift, m handoff.Message) error {
	a, err := parseAnswer(m.Meta)
	w.loader.mu.Lock()
	defer w.loader.mu.Unlock()
	switch {
	case w.shift != s:
		return errDismissed
	case err != nil:
		return err
	case s.sent == 0 || w.queue[0].serial != a.serial:
		return wire.Garbage("it answered task %d out of turn", a.serial)
	}
	j := w.pop()
	s.sent, w.deaths = s.sent-1, 0
	if a.status == 0 {
		j.finish(handoff.Message{Meta: a.body, Buffers: m.Buffers}, nil)
	} else {
		m.Release()
		j.finish(handoff.Message{}, a.taskError(j.index))
	}
	if w.startClock(); a.flags&spentFlag != 0 {
		w.replace()
	}
	return nil
}

// replace ends the shift without blaming any job.
func (w *worker) replace() {
	w.shift.dismiss(errDismissed)
	w.shift = nil
}

// startClock is called whenever the process becomes free for its first job.
func (w *worker) startClock() {
	switch s := w.shift; {
	case s == nil:
	case len(w.queue) > 0 && w.queue[0].stale():
		s.allow(cancelTime)
	case len(w.queue) > 0 && w.loader.opts.Timeout > 0:
		s.allow(w.loader.opts.Timeout)
	default:
		s.deadline = time.Time{}
	}
}

func (s *shift) allow(limit time.Duration) {
	s.deadline = time.Now().Add(limit)
	s.alarm.Reset(limit)
}

// An alarm this late means that this process was paused, as by Ctrl-Z. The result
// may have come in time, and gets as long to be read.
const lateAlarm = 100 * time.Millisecond

func (w *worker) checkDeadline(s *shift) {
	w.loader.mu.Lock()
	defer w.loader.mu.Unlock()
	if w.shift != s || s.deadline.IsZero() || time.Now().Before(s.deadline) {
		return
	}
	if j := w.queue[0]; time.Since(s.deadline) > lateAlarm && !j.reprieved {
		j.reprieved = true
		s.allow(lateAlarm)
	} else {
		w.pop()
		j.finish(handoff.Message{}, &TimeoutError{j.index, w.number, w.loader.opts.Timeout})
		w.replace()
	}
}
