package loader

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/invite"
	"github.com/handoff/handoff/internal/ledger"
	"github.com/handoff/handoff/internal/units"
)

// A Task is one item of the sequence given to Map.
type Task struct {
	Index int
	Data  []byte // the worker's to keep
}

// A Func does one task, in a worker. It allocates the result's Buffers from
// node, and the meta has at most 65,526 bytes. ctx ends if the result is no
// longer wanted.
type Func func(ctx context.Context, node *handoff.Node, task Task) (handoff.Message, error)

// exitTime is how long a worker outlasts its parent, or its Loader, at most.
const exitTime = 700 * time.Millisecond

// IsWorker reports whether a Loader started this process. If so, the process
// ends with its parent from the first call on, so call it early.
func IsWorker() bool {
	s, err := join()
	return s != nil || err != nil
}

// A server is the worker's end.
type server struct {
	name string
	node *handoff.Node
	life context.Context // ends with the parent
	once sync.Once

	mu         sync.Mutex
	cancelled  uint64 // the tasks up to this serial are not wanted
	running    uint64
	cancelTask context.CancelFunc
}

// join returns nil, nil unless this process is a worker.
var join = sync.OnceValues(func() (*server, error) {
	in := invite.Take(envVariable)
	if in.Name == "" {
		return nil, nil
	}
	dropLifeline()
	node, err := in.Open()
	if err != nil {
		return nil, err
	}
	control, err := node.Dial(context.Background(), in.Name)
	if err == nil {
		_, err = control.Recv(context.Background()) // the greeting
	}
	life, end := context.WithCancelCause(context.Background())
	s := &server{name: in.Name, node: node, life: life, cancelTask: func() {}}
	if err == nil || errors.Is(err, handoff.ErrPeerGone) {
		context.AfterFunc(life, func() { time.AfterFunc(exitTime, func() { os.Exit(1) }) })
	}
	if err != nil {
		end(err)
		return nil, errors.Join(err, node.Close())
	}
	go func() { end(s.obey(control)) }()
	return s, nil
})

// obey cancels tasks until the parent has gone.
func (s *server) obey(control *handoff.Conn) error {
	for {
		m, err := control.Recv(context.Background())
		if m.Release(); err != nil {
			return err
		} else if len(m.Meta) == 8 {
			s.mu.Lock()
			if s.cancelled = max(s.cancelled, binary.LittleEndian.Uint64(m.Meta)); s.running <= s.cancelled {
				s.cancelTask()
			}
			s.mu.Unlock()
		}
	}
}

// Serve does tasks with fn, one at a time. It sends and releases what fn returns,
// and passes on its error or panic.
//
// Serve returns nil when the Loader is closed, and an error if the parent dies or
// ctx ends. Once the parent or Loader has gone the process ends within a second,
// even if fn never returns.
func Serve(ctx context.Context, fn Func) error {
	s, err := join()
	if s == nil && err == nil {
		err = fault.Invalid("no Loader started this process; ask loader.IsWorker first")
	} else if s != nil {
		err = fault.Invalid("it was called before")
		s.once.Do(func() { err = s.serve(ctx, fn) })
	}
	if err != nil {
		return fmt.Errorf("loader: serve: %w", err)
	}
	return nil
}

func (s *server) serve(outer context.Context, fn Func) error {
	defer s.node.Close()
	ctx, cancel := context.WithCancel(ledger.SoleUser(outer))
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	conn, err := s.node.Dial(ctx, s.name)
	for scratch := []byte(nil); err == nil; {
		scratch, err = s.serveOne(ctx, conn, fn, scratch[:0])
	}
	if outer.Err() != nil || errors.Is(err, handoff.ErrInvalid) {
		return err
	}
	select {
	case <-s.life.Done(): // its cause tells a close from a death
		if err = context.Cause(s.life); errors.Is(err, io.EOF) {
			return nil
		}
	case <-time.After(exitTime):
	}
	return err
}

func (s *server) serveOne(ctx context.Context, conn *handoff.Conn, fn Func, scratch []byte) ([]byte, error) {
	m, err := conn.Recv(ctx)
	if err != nil {
		return nil, err
	}
	serial, task, err := parseTask(m)
	if err != nil {
		return nil, err
	}
	result, stack, err := s.do(ctx, fn, serial, task)
	if err == nil && len(result.Meta) > maxResultMeta {
		err = fault.New(handoff.ErrNoSpace, "%d bytes of meta are over the limit of %d; put them in a Buffer", len(result.Meta), maxResultMeta)
	} else if errors.Is(err, handoff.ErrNoSpace) {
		err = fmt.Errorf("%w (this worker's share of max_memory is %s)", err, units.Size(s.node.Config().MaxMemory))
	}
	if err == nil {
		scratch = answer{serial: serial, body: result.Meta}.appendTo(scratch)
		err = conn.Send(ctx, scratch, result.Buffers...)
	}
	if result.Release(); err == nil {
		return scratch, nil
	}
	failure := failedAnswer(serial, err, stack)
	if stats := s.node.Stats(); stack != "" && stats.InUseBytes > stats.LentBytes {
		failure.flags = spentFlag // the panic has lost Buffers, which would starve later tasks
	}
	if err = conn.Send(ctx, failure.appendTo(nil)); err == nil && failure.flags != 0 {
		<-ctx.Done() // the next task is for our successor
	}
	return scratch, err
}

func (s *server) do(ctx context.Context, fn Func, serial uint64, task Task) (result handoff.Message, stack string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	s.running, s.cancelTask = serial, cancel
	unwanted := serial <= s.cancelled
	s.mu.Unlock()
	if unwanted {
		return result, "", context.Canceled
	}
	defer func() {
		if r := recover(); r != nil {
			stack, err = string(debug.Stack()), fmt.Errorf("panic: %v", r)
		}
	}()
	result, err = fn(ctx, s.node, task)
	return result, "", err
}
