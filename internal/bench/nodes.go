package bench

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/loader"
)

// This file has the games that are played with Nodes.

const inFlight = 4

func left(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, handoff.ErrPeerGone) || errors.Is(err, context.Canceled)
}

func listen(ctx context.Context, s Spec, count int) (node *handoff.Node, conns []*handoff.Conn, err error) {
	if node, err = handoff.Open(s.config()); err != nil {
		return nil, nil, err
	}
	listener, err := node.Listen(s.Name)
	for conns = make([]*handoff.Conn, count); err == nil && count > 0; count-- {
		conns[count-1], err = listener.Accept(ctx)
	}
	return node, conns, err
}

// patiently calls dial until the leader is there.
func patiently[T any](dial func() (T, error)) (T, error) {
	for {
		conn, err := dial()
		if !errors.Is(err, handoff.ErrPeerGone) {
			return conn, err
		}
		time.Sleep(time.Millisecond)
	}
}

// follow gives each message to check, with its number, releases it, and replies
// if check says so.
func follow(ctx context.Context, s Spec, check func(m handoff.Message, number int) (reply bool, err error)) error {
	node, err := handoff.Open(s.config())
	if err != nil {
		return err
	}
	conn, err := patiently(func() (*handoff.Conn, error) { return node.Dial(ctx, s.Name) })
	for i := 0; i < s.Held && err == nil; i++ {
		_, err = conn.Recv(ctx)
	}
	for number := 0; err == nil; number++ {
		var m handoff.Message
		if m, err = conn.Recv(ctx); err != nil {
			break
		}
		var reply bool
		reply, err = check(m, number)
		if m.Release(); reply && err == nil {
			err = conn.Send(ctx, nil)
		}
	}
	return err
}

func sendStamped(ctx context.Context, node *handoff.Node, conns []*handoff.Conn, meta []byte, size int, number uint64) error {
	buf, err := node.Alloc(ctx, size)
	if err != nil {
		return err
	}
	stamp(buf.Bytes(), number)
	for i := 0; i < len(conns) && err == nil; i++ {
		err = conns[i].Send(ctx, meta, buf)
	}
	buf.Release()
	return err
}

func leadTrips(ctx context.Context, s Spec) (func(int) error, error) {
	node, conns, err := listen(ctx, s, 1)
	for i := 0; i < s.Held && err == nil; i++ {
		err = sendStamped(ctx, node, conns, nil, s.Size, 0)
	}
	var number uint64
	return func(n int) (err error) {
		for ; n > 0 && err == nil; n, number = n-1, number+1 {
			if err = sendStamped(ctx, node, conns, nil, s.Size, number); err == nil {
				_, err = conns[0].Recv(ctx)
			}
		}
		return err
	}, err
}

func followTrips(ctx context.Context, s Spec) error {
	return follow(ctx, s, func(m handoff.Message, number int) (bool, error) {
		return true, checkStamp(m.Buffers[0].Bytes(), uint64(number))
	})
}

// leadBursts waits for its followers only after Depth messages, and at the end.
func leadBursts(ctx context.Context, s Spec) (func(int) error, error) {
	node, conns, err := listen(ctx, s, s.Followers)
	groups := [][]*handoff.Conn{conns}
	if s.InTurn {
		groups = slices.Collect(slices.Chunk(conns, 1))
	}
	var first uint64
	return func(n int) (err error) {
		for ; n > 0 && err == nil; n -= min(n, s.Depth) {
			last := first + uint64(min(n, s.Depth)) - 1
			for _, group := range groups {
				for number := first; number < last && err == nil; number++ {
					err = sendStamped(ctx, node, group, nil, s.Size, number)
				}
				err = errors.Join(err, sendStamped(ctx, node, group, []byte("reply"), s.Size, last))
			}
			for i := 0; i < len(conns) && err == nil; i++ {
				_, err = conns[i].Recv(ctx)
			}
			first = last + 1
		}
		return err
	}, err
}

func followBursts(ctx context.Context, s Spec) error {
	return follow(ctx, s, func(m handoff.Message, number int) (bool, error) {
		return m.Meta != nil, checkStamp(m.Buffers[0].Bytes(), uint64(number))
	})
}

func leadStream(ctx context.Context, s Spec) (func(int) error, error) {
	node, conns, err := listen(ctx, s, 1)
	number := 0
	send := func() error {
		buf, err := node.Alloc(ctx, s.Size)
		if err != nil {
			return err
		}
		defer buf.Release()
		fill(buf.Bytes(), number)
		number++
		return conns[0].Send(ctx, nil, buf)
	}
	return func(n int) error {
		return pipeline(n, send, func() error {
			_, err := conns[0].Recv(ctx)
			return err
		})
	}, err
}

// pipeline calls each function n times, with send at most inFlight ahead.
func pipeline(n int, send, await func() error) (err error) {
	for i := 0; i < n+inFlight && err == nil; i++ {
		if i >= inFlight {
			err = await()
		}
		if i < n && err == nil {
			err = send()
		}
	}
	return err
}

func followStream(ctx context.Context, s Spec) error {
	return follow(ctx, s, func(m handoff.Message, number int) (bool, error) { return true, scan(m.Buffers[0].Bytes(), number) })
}

func leadLoader(ctx context.Context, s Spec) (func(int) error, error) {
	l, err := loader.Start(ctx, s.config(), loader.Options{Workers: 2, Prefetch: s.Depth})
	task := make([]byte, 8)
	stamp(task, uint64(s.Size))
	return func(n int) error {
		for r, err := range l.Map(ctx, func(yield func([]byte) bool) {
			for i := 0; i < n && yield(task); i++ { //nolint:revive // yield is the work
			}
		}) {
			if err == nil {
				err = scan(r.Buffers[0].Bytes(), r.Index)
			}
			if r.Release(); err != nil {
				return err
			}
		}
		return nil
	}, err
}

// fillBatch takes its size from the task.
func fillBatch(ctx context.Context, node *handoff.Node, task loader.Task) (handoff.Message, error) {
	buf, err := node.Alloc(ctx, task.Items()[0])
	if err == nil {
		fill(buf.Bytes(), task.Index)
	}
	return handoff.Message{Buffers: []handoff.Buffer{buf}}, err
}
