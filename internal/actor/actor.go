// Package actor runs functions in child processes, which are further copies of
// this executable. It is how checks and benchmarks get real processes to kill.
//
// Calls travel as lines of JSON over the child's stdin and stdout. A child ends
// when its stdin does, so none outlives its parent.
package actor

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"

	"github.com/handoff/handoff/strategy"
)

// None is the argument or result of an Op that has none.
type None struct{}

// An Op is a function that can be called in a child.
type Op[In, Out any] struct{ name string }

var ops = make(map[string]func(context.Context, json.RawMessage) (any, error))

// Define makes fn an Op. Call it during package initialization, so that parent
// and child know the same Ops. Calls run side by side.
func Define[In, Out any](name string, fn func(context.Context, In) (Out, error)) Op[In, Out] {
	if ops[name] != nil {
		panic("actor: two Ops are named " + name)
	}
	ops[name] = func(ctx context.Context, raw json.RawMessage) (any, error) {
		var in In
		if err := json.Unmarshal(raw, &in); err != nil {
			return nil, err
		}
		return fn(ctx, in)
	}
	return Op[In, Out]{name}
}

// Name returns the name given to Define.
func (op Op[In, Out]) Name() string { return op.name }

// Call calls op in p and waits for the result.
func (op Op[In, Out]) Call(ctx context.Context, p *Process, in In) (Out, error) {
	return op.Go(p, in).Wait(ctx)
}

// Go starts a call. It does not wait for p to run.
func (op Op[In, Out]) Go(p *Process, in In) Pending[Out] {
	return Pending[Out]{p, p.call(op.name, in)}
}

// A Pending is a call in progress.
type Pending[Out any] struct {
	process *Process
	*call
}

// Cancel ends the context that the function was given.
func (c Pending[Out]) Cancel() { c.process.post(request{ID: c.id, Cancel: true}) }

// Wait returns the result. The function's error keeps its text and still
// matches the same sentinels. Otherwise the error is ErrDied or ErrNoAnswer.
func (c Pending[Out]) Wait(ctx context.Context) (out Out, err error) {
	select {
	case <-c.answered:
	case <-c.process.exited:
	case <-ctx.Done():
	}
	switch {
	case closed(c.answered):
		if c.reply.Out != nil {
			err = json.Unmarshal(c.reply.Out, &out)
		}
		if c.reply.Err != nil {
			err = c.reply.Err
		}
		return out, err
	case closed(c.process.exited):
		return out, c.process.death()
	default:
		return out, ErrNoAnswer
	}
}

var (
	// ErrDied reports that the child ended before it answered.
	ErrDied = errors.New("the process ended")

	// ErrNoAnswer reports that the caller's context ended first.
	ErrNoAnswer = errors.New("the call did not return in time")
)

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

type request struct {
	ID     int
	Op     string          `json:",omitempty"`
	In     json.RawMessage `json:",omitempty"`
	Cancel bool            `json:",omitempty"`
}

type reply struct {
	ID  int
	Out json.RawMessage `json:",omitempty"`
	Err *remoteError    `json:",omitempty"`
}

// replyMark sets replies apart from whatever else a child prints.
const replyMark = "\x1eactor:"

var sentinels = []error{
	strategy.ErrInvalid, strategy.ErrGone, strategy.ErrPeerGone, strategy.ErrNoSpace, strategy.ErrClosed,
	errors.ErrUnsupported, fs.ErrPermission, fs.ErrExist, io.EOF, context.Canceled, context.DeadlineExceeded,
}

type remoteError struct {
	Text    string
	Matches []int // indexes of sentinels
}

func toRemote(err error) *remoteError {
	if err == nil {
		return nil
	}
	remote := &remoteError{Text: err.Error()}
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			remote.Matches = append(remote.Matches, i)
		}
	}
	return remote
}

func (e *remoteError) Error() string { return e.Text }

func (e *remoteError) Unwrap() (matches []error) {
	for _, i := range e.Matches {
		matches = append(matches, sentinels[i])
	}
	return matches
}
