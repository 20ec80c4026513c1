package handoff_test

import (
	"context"
	"os/exec"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/stage"
)

// child is the state of a child process.
var child struct {
	node *handoff.Node
	conn *handoff.Conn
	held []handoff.Buffer
}

type none = actor.None

// A batch is Count buffers, filled from the seeds 0, 1, 2 and so on.
type batch struct{ Count, Size int }

var (
	childOpen = actor.Define("open", func(_ context.Context, cfg config.Config) (_ none, err error) {
		child.node, err = handoff.Open(cfg)
		return none{}, err
	})
	childDial = actor.Define("dial", func(ctx context.Context, name string) (_ none, err error) {
		child.conn, err = child.node.Dial(ctx, name)
		return none{}, err
	})
	childListen = actor.Define("listen", func(_ context.Context, name string) (none, error) {
		_, err := child.node.Listen(name)
		return none{}, err
	})
	childLimit = actor.Define("limit", func(_ context.Context, descriptors uint16) (none, error) {
		return none{}, stage.LimitDescriptors(descriptors)
	})
	childSend = actor.Define("send", func(ctx context.Context, in batch) (none, error) {
		for i := range in.Count {
			b, err := child.node.Alloc(ctx, in.Size)
			if err == nil {
				err = pattern.Fill(b.Bytes(), uint64(i))
			}
			if err == nil {
				err = child.conn.Send(ctx, nil, b)
			}
			if b.Release(); err != nil {
				return none{}, err
			}
		}
		return none{}, nil
	})
	childHold = actor.Define("hold", func(ctx context.Context, messages int) (none, error) {
		for range messages {
			m, err := child.conn.Recv(ctx)
			if err != nil {
				return none{}, err
			}
			child.held = append(child.held, m.Buffers...)
		}
		return none{}, nil
	})
	childVerify = actor.Define("verify", func(context.Context, none) (int, error) {
		for i, b := range child.held {
			if err := pattern.Check(b.Bytes(), uint64(i)); err != nil {
				return i, err
			}
		}
		return len(child.held), nil
	})
	childEcho = actor.Define("echo", func(ctx context.Context, messages int) (none, error) {
		for range messages {
			m, err := child.conn.Recv(ctx)
			if err == nil {
				err = child.conn.Send(ctx, m.Meta, m.Buffers...)
			}
			if m.Release(); err != nil {
				return none{}, err
			}
		}
		return none{}, nil
	})
)

func call[In, Out any](r rig, op actor.Op[In, Out], p *actor.Process, in In) Out {
	r.Helper()
	out, err := op.Call(r.ctx, p, in)
	ok(r, err)
	return out
}

// spawn starts a child with a Node.
func (r rig) spawn(adjust ...func(*exec.Cmd)) *actor.Process {
	r.Helper()
	p, err := actor.Start(r.ctx, adjust...)
	ok(r, err)
	r.Cleanup(p.Kill)
	call(r, childOpen, p, r.cfg)
	return p
}

// peer starts a child that is connected to n.
func (r rig) peer(n *handoff.Node) (*actor.Process, *handoff.Conn) {
	r.Helper()
	l, name := r.listen(n)
	defer l.Close()
	p := r.spawn()
	call(r, childDial, p, name)
	return p, r.accept(l)
}
