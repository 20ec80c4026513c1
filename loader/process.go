package loader

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/invite"
	"github.com/handoff/handoff/internal/procgroup"
	"github.com/handoff/handoff/internal/tail"
	"github.com/handoff/handoff/internal/token"
)

const (
	startTime = 2 * time.Minute // unless the caller has set a deadline
	stopTime  = time.Second

	// lastWords is how long the end of a stream is awaited after the process's.
	// It is used up only if something that the worker started has that stream.
	lastWords = 25 * time.Millisecond
)

// A process is one run of the worker program.
type process struct {
	cmd            *exec.Cmd
	number         int
	control, tasks *handoff.Conn

	alive      context.Context // ends when it has been waited for
	stderr     tail.Buffer
	stderrPipe *os.File
	stderrRead chan struct{}
}

// launch starts a worker, and waits until it serves.
func (l *Loader) launch(ctx context.Context, number int) (*process, error) {
	name := token.New()
	env, err := invite.Env(envVariable, name, l.workerConfig)
	if err != nil {
		return nil, err
	}
	listener, err := l.node.Listen(name)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	p := &process{cmd: exec.Command(l.opts.Command[0], l.opts.Command[1:]...), number: number}
	p.cmd.Env = slices.Concat(os.Environ(), l.opts.Env, env)
	if err := p.start(); err != nil {
		return nil, fmt.Errorf("run %q: %w", l.opts.Command, err)
	}
	if err := p.connect(ctx, listener); err != nil {
		died := p.alive.Err() != nil
		death := p.stop(0)
		if died {
			return nil, fmt.Errorf("%q ended before it called loader.Serve: %w", l.opts.Command, death)
		}
		return nil, fmt.Errorf("%q did not call loader.Serve in time: %w", l.opts.Command, err)
	}
	return p, nil
}

// start uses no parent-death signal, which would follow the starting thread.
func (p *process) start() error {
	theirs, lifeline, err := addLifeline(p.cmd)
	if err != nil {
		return err
	}
	defer theirs.Close()
	r, w, err := os.Pipe()
	if err != nil {
		_ = lifeline.Close()
		return err
	}
	defer w.Close()
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = os.Stdout, w, procgroup.Own()
	if err := p.cmd.Start(); err != nil {
		_, _ = r.Close(), lifeline.Close()
		return err
	}
	alive, ended := context.WithCancel(context.Background())
	p.alive, p.stderrPipe, p.stderrRead = alive, r, make(chan struct{})
	go func() {
		defer ended()
		defer lifeline.Close()
		_ = p.cmd.Wait() // ProcessState has the outcome
	}()
	go func() {
		defer close(p.stderrRead)
		_, _ = io.Copy(io.MultiWriter(&p.stderr, lenient{os.Stderr}), struct{ io.Reader }{r})
	}()
	return nil
}

// lenient keeps a closed stderr from blocking the worker.
type lenient struct{ io.Writer }

func (w lenient) Write(data []byte) (int, error) {
	_, _ = w.Writer.Write(data)
	return len(data), nil
}

func (p *process) connect(ctx context.Context, listener *handoff.Listener) (err error) {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(startTime)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	if p.control, err = listener.Accept(ctx); err != nil {
		return err
	}
	_ = p.control.Send(ctx, nil) // this greeting orders the two connections; a death shows below
	p.tasks, err = listener.Accept(ctx)
	return err
}

// stop hangs up, which asks the worker to exit, and kills it after patience.
func (p *process) stop(patience time.Duration) *DeathError {
	for _, conn := range []*handoff.Conn{p.control, p.tasks} {
		if conn != nil {
			_ = conn.Close()
		}
	}
	if !within(patience, p.alive.Done()) {
		procgroup.Kill(p.cmd.Process)
		<-p.alive.Done()
	}
	within(lastWords, p.stderrRead)
	_ = p.stderrPipe.Close()

	state := p.cmd.ProcessState
	death := &DeathError{Index: -1, Worker: p.number, PID: p.cmd.Process.Pid, ExitCode: state.ExitCode(), Stderr: p.stderr.String()}
	if state != nil { // nil if the program ignores SIGCHLD
		if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			death.Signal = status.Signal()
		}
	}
	return death
}

func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
