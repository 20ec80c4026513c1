// Gopeer is the other end of the Python tests. It does what peer.py does, and
// also runs a loader:
//
//	gopeer dial|listen NAME
//	gopeer loader PYTHON WORKER TASK...
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/loader"
)

var ctx = context.Background()

func main() {
	cfg := must(config.Load(""))
	if os.Args[1] == "loader" {
		runLoader(cfg, os.Args[2:4], os.Args[4:])
		return
	}
	p := peer{node: must(handoff.Open(cfg))}
	defer p.node.Close()
	if os.Args[1] == "dial" {
		p.conn = must(p.node.Dial(ctx, os.Args[2]))
	} else {
		listener := must(p.node.Listen(os.Args[2]))
		fmt.Println("listening")
		p.conn = must(listener.Accept(ctx))
	}
	for {
		m, err := p.conn.Recv(ctx)
		if string(m.Meta) == "close" {
			return
		} else if errors.Is(err, io.EOF) || errors.Is(err, handoff.ErrPeerGone) {
			fmt.Println(map[bool]string{true: "closed", false: "died"}[errors.Is(err, io.EOF)], p.digest())
			return
		}
		p.obey(must(m, err))
	}
}

type peer struct {
	node *handoff.Node
	conn *handoff.Conn
	held []handoff.Buffer
}

func (p *peer) obey(m handoff.Message) {
	defer m.Release()
	var (
		verb        string
		size, count int
	)
	_, _ = fmt.Sscan(string(m.Meta), &verb, &size, &count)
	switch verb {
	case "make": // each buffer is filled with its number
		for i := range count {
			b := must(p.node.Alloc(ctx, size))
			copy(b.Bytes(), bytes.Repeat([]byte{byte(i)}, size))
			check(p.conn.Send(ctx, nil, b))
			b.Release()
		}
	case "hold":
		for _, b := range m.Buffers {
			p.held = append(p.held, b.Retain())
		}
		check(p.conn.Send(ctx, nil))
	case "stats":
		s := p.node.Stats()
		check(p.conn.Send(ctx, fmt.Append(nil, s.InUseBytes, s.BorrowedBytes, s.RetiredBytes)))
	default:
		check(p.conn.Send(ctx, m.Meta, m.Buffers...))
	}
}

func (p *peer) digest() (sum int) {
	for _, b := range p.held {
		for _, value := range b.Bytes() {
			sum += int(value)
		}
	}
	return sum
}

func runLoader(cfg config.Config, command, tasks []string) {
	l := must(loader.Start(ctx, cfg, loader.Options{Command: command, Workers: 1, Timeout: time.Minute}))
	defer l.Close()
	for r, err := range l.Map(ctx, func(yield func([]byte) bool) {
		for i := 0; i < len(tasks) && yield([]byte(tasks[i])); i++ { //nolint:revive // yield is the work
		}
	}) {
		if err != nil {
			fmt.Printf("%T %q\n", err, err)
			continue
		}
		fmt.Printf("%s %s\n", r.Meta, r.Buffers[0].Bytes())
		r.Release()
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
