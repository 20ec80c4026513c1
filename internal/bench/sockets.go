package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// This file has the games that are played over a bare socket, which waits in
// Go's poller as a net.Conn does.

func acceptSocket(ctx context.Context, s Spec) (*os.File, error) {
	endpoint, err := localsock.Endpoint(s.Name)
	if err != nil {
		return nil, err
	}
	accepted := make(chan *os.File, 1)
	server, err := localsock.Serve(endpoint, nil, func(_ context.Context, conn *os.File, denied error) {
		if denied == nil && len(accepted) == 0 {
			accepted <- conn
		}
	})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	select {
	case conn := <-accepted:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func dialSocket(ctx context.Context, s Spec) (*os.File, error) {
	endpoint, err := localsock.Endpoint(s.Name)
	if err != nil {
		return nil, err
	}
	return patiently(func() (*os.File, error) { return localsock.Dial(ctx, endpoint, nil) })
}

// socketEnds returns functions that send a payload, and that await its answer.
func socketEnds(ctx context.Context, s Spec, prepare func(data []byte, number int)) (send, await func() error, err error) {
	conn, err := acceptSocket(ctx, s)
	data, answer := make([]byte, s.Size), make([]byte, 1)
	var sent, answered int
	return func() error {
			prepare(data, sent)
			sent++
			_, err := conn.Write(data)
			return err
		}, func() error {
			if _, err := conn.Read(answer); err != nil || answer[0] != byte(answered) {
				return errors.Join(errors.New("the answer is wrong"), err)
			}
			answered++
			return nil
		}, err
}

func leadSocket(ctx context.Context, s Spec) (func(int) error, error) {
	send, await, err := socketEnds(ctx, s, func(data []byte, number int) { data[0] = byte(number) })
	return func(n int) (err error) {
		for ; n > 0 && err == nil; n-- {
			if err = send(); err == nil {
				err = await()
			}
		}
		return err
	}, err
}

func leadSocketStream(ctx context.Context, s Spec) (func(int) error, error) {
	send, await, err := socketEnds(ctx, s, fill)
	return func(n int) error { return pipeline(n, send, await) }, err
}

// followSocket answers each payload with its first byte.
func followSocket(ctx context.Context, s Spec) error {
	conn, err := dialSocket(ctx, s)
	data := make([]byte, s.Size)
	for number := 0; err == nil; number++ {
		if _, err = io.ReadFull(conn, data); err == nil && s.Game == "socket stream" {
			err = scan(data, number)
		}
		if err == nil {
			_, err = conn.Write(data[:1])
		}
	}
	return err
}

// A trader is a strategy, and a socket over which lines of text go to its peer.
type trader struct {
	strategy.Strategy
	conn  *os.File
	lines *bufio.Reader
	peer  strategy.Address
}

func newTrader(ctx context.Context, s Spec, connect func(context.Context, Spec) (*os.File, error)) (t trader, err error) {
	if t.Strategy, err = registry.Open(s.config()); err != nil {
		return t, err
	}
	if t.conn, err = connect(ctx, s); err != nil {
		return t, err
	}
	t.lines = bufio.NewReader(t.conn)
	return t, errors.Join(t.say(t.Address()), t.hear(&t.peer))
}

func (t trader) say(value any) error {
	_, err := fmt.Fprintln(t.conn, value)
	return err
}

func (t trader) hear(value any) error {
	line, err := t.lines.ReadString('\n')
	if err == nil {
		_, err = fmt.Sscan(line, value)
	}
	return err
}

// give creates a segment, stamps it, and hands it over.
func (t trader) give(ctx context.Context, size int, access strategy.Access, number uint64) (strategy.Segment, error) {
	seg, err := t.Create(ctx, size, access)
	if err != nil {
		return nil, err
	}
	stamp(seg.Bytes(), number)
	h, err := t.Export(ctx, seg, t.peer)
	if err != nil {
		return nil, err
	}
	return seg, t.say(h)
}

func (t trader) take(ctx context.Context) (strategy.Segment, error) {
	var h strategy.Handle
	if err := t.hear(&h); err != nil {
		return nil, err
	}
	return t.Import(ctx, h)
}

func leadSegments(ctx context.Context, s Spec) (func(int) error, error) {
	t, err := newTrader(ctx, s, acceptSocket)
	var number uint64
	return func(n int) error {
		for ; n > 0; n, number = n-1, number+1 {
			seg, err := t.give(ctx, s.Size, strategy.ReadOnly, number)
			if err == nil {
				err = errors.Join(t.Release(seg), t.hear(new(string)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, err
}

func followSegments(ctx context.Context, s Spec) error {
	t, err := newTrader(ctx, s, dialSocket)
	for number := uint64(0); err == nil; number++ {
		var seg strategy.Segment
		if seg, err = t.take(ctx); err == nil {
			err = errors.Join(checkStamp(seg.Bytes(), number), t.Release(seg), t.say("ok"))
		}
	}
	return err
}
