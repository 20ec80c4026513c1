package main

import (
	"context"
	"fmt"

	"github.com/handoff/handoff"
)

// An outlet feeds one consumer. It has a goroutine of its own, because Send
// waits for a peer to map a new slab, which a stopped one never does.
type outlet struct {
	conn *handoff.Conn
	next chan handoff.Buffer // the newest frame not yet sent
	gone chan struct{}
}

// offer never waits. It reports false once the consumer has gone.
func (o *outlet) offer(frame handoff.Buffer) bool {
	o.withdraw()
	select {
	case <-o.gone:
		return false
	default:
		o.next <- frame.Retain()
		return true
	}
}

func (o *outlet) withdraw() {
	select {
	case stale := <-o.next:
		stale.Release()
	default:
	}
}

func (o *outlet) pour(ctx context.Context) {
	defer close(o.gone)
	defer o.conn.Close()
	hello, err := o.conn.Recv(ctx)
	sent, dropped := 0, 0
	for hello.Release(); err == nil; {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case frame := <-o.next:
			if o.conn.Stats().LentBuffers >= maxLent {
				dropped++
			} else if err = o.conn.Send(ctx, nil, frame); err == nil {
				sent++
			}
			frame.Release()
		}
	}
	fmt.Printf("%-8s got %d frames and lost %d\n", hello.Meta, sent, dropped)
}
