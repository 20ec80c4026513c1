package main

import (
	"context"
	"encoding/binary"
	"log"
	"os"
	"time"

	"github.com/handoff/handoff"
)

func consume(node *handoff.Node, role, name string) {
	ctx := context.Background()
	conn := must(node.Dial(ctx, name))
	err := conn.Send(ctx, []byte(role))
	for count, previous := 0, int64(-1); err == nil; count++ {
		var m handoff.Message
		if m, err = conn.Recv(ctx); err != nil {
			return
		}
		number := int64(binary.LittleEndian.Uint64(m.Buffers[0].Bytes()))
		switch {
		case number <= previous:
			log.Fatalf("frame %d came after frame %d", number, previous)
		case role == "slow":
			time.Sleep(5 * frameTime)
		case role == "frozen":
			continue // it releases nothing, and so gets no more
		case role == "crashing" && count == 20:
			os.Exit(1) // with the frame in hand
		case role == "passing" && count == 30:
			m.Release()
			return
		}
		m.Release()
		previous = number
	}
}
