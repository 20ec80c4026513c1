package actor

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/handoff/handoff/internal/procgroup"
	"github.com/handoff/handoff/internal/tail"
)

// A Process is a child that serves Ops. It leads its own process group.
type Process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	output tail.Buffer
	exited chan struct{}

	mu      sync.Mutex
	partial []byte // of a line of stdout
	lastID  int
	calls   map[int]*call
	written chan struct{} // closed when the latest request has been written
}

type call struct {
	id       int
	answered chan struct{}
	reply    reply
}

// ErrNotServed reports a program that does not call ServeIfChild.
var ErrNotServed = errors.New("the child process does not serve calls")

// Start starts a child, after adjust has had its say, and waits until it
// serves. The caller must call Close or Kill.
func Start(ctx context.Context, adjust ...func(*exec.Cmd)) (*Process, error) {
	if os.Getenv(childEnv) != "" {
		return nil, ErrNotServed // each child would start the next
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{exited: make(chan struct{}), calls: make(map[int]*call), written: make(chan struct{})}
	close(p.written)
	p.cmd = exec.Command(self, "-test.run=^$") // a test binary that does not serve runs no tests
	if runtime.GOOS == "linux" {
		p.cmd.Path = "/proc/self/exe" // reachable by a child of another user too
	}
	p.cmd.Env = append(os.Environ(), childEnv+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.cmd.Stdout, p.cmd.Stderr = (*replyParser)(p), &p.output
	p.cmd.WaitDelay = time.Second // a grandchild may keep the pipes open
	p.cmd.SysProcAttr = procgroup.Own()
	for _, f := range adjust {
		f(p.cmd)
	}
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	if _, err := ping.Call(ctx, p, None{}); err != nil {
		p.Kill()
		if errors.Is(err, ErrDied) {
			err = fmt.Errorf("%w: %w", ErrNotServed, err)
		}
		return nil, err
	}
	return p, nil
}

// PID returns the child's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the child has ended and been waited for.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Kill kills the child with its process group, and waits for it.
func (p *Process) Kill() {
	if !closed(p.exited) {
		procgroup.Kill(p.cmd.Process)
	}
	<-p.exited
}

// Close cancels the child's calls, and waits while they return and it exits.
func (p *Process) Close() {
	_ = p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(10 * time.Second):
		p.Kill()
	}
}

func (p *Process) death() error {
	return fmt.Errorf("%w: %s", ErrDied, strings.TrimSpace(p.cmd.ProcessState.String()+"\n"+p.output.String()))
}

func (p *Process) call(op string, in any) *call {
	p.mu.Lock()
	p.lastID++
	c := &call{id: p.lastID, answered: make(chan struct{})}
	p.calls[c.id] = c
	p.mu.Unlock()
	p.post(request{ID: c.id, Op: op, In: mustMarshal(in)})
	return c
}

// post writes requests in order, without waiting for a child that is stopped.
func (p *Process) post(req request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous, written := p.written, make(chan struct{})
	p.written = written
	go func() {
		defer close(written)
		<-previous
		_, _ = p.stdin.Write(append(mustMarshal(req), '\n')) // Wait reports a dead child
	}()
}

// A replyParser is the child's stdout.
type replyParser Process

func (p *replyParser) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partial = append(p.partial, data...)
	for {
		n, line, _ := bufio.ScanLines(p.partial, false)
		if n == 0 {
			return len(data), nil
		}
		other, text, _ := bytes.Cut(line, []byte(replyMark))
		_, _ = p.output.Write(other)
		var r reply
		if json.Unmarshal(text, &r) == nil && p.calls[r.ID] != nil {
			p.calls[r.ID].reply = r
			close(p.calls[r.ID].answered)
			delete(p.calls, r.ID)
		}
		p.partial = p.partial[n:]
	}
}
